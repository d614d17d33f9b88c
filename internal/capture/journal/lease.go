package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// A proxy journals a text once, and from then on only refers to it. So before stored text is deleted, every running
// proxy must have dropped that belief. Each holds a lock that is named after the last erasure that it knows of: letting
// go of it is the acknowledgement, and a process that dies lets go too.

const leasePrefix = "lease-"

// revokeLimit is how long a proxy may take to acknowledge. One that runs does so in a tenth of a second.
const revokeLimit = 15 * time.Second

// Lease is a proxy's leave to refer to stored text. The zero Lease holds nothing.
type Lease struct {
	erasure int64
	release func()
}

// Renew acknowledges an erasure, as store.Erasure numbers them. The proxy must have been told of it first.
func (l *Lease) Renew(dir workspace.Dir, erasure int64) error {
	if l.release != nil && l.erasure == erasure {
		return nil
	}
	name := fmt.Sprintf("%s%d-%s", leasePrefix, erasure, trace.NewID())
	unlock, err := dir.TryLock(name)
	l.Release()
	if err == nil {
		*l = Lease{erasure, func() { dropLease(dir, name, unlock) }}
	}
	return err
}

// Release ends the lease.
func (l *Lease) Release() {
	if l.release != nil {
		l.release()
	}
	*l = Lease{}
}

func dropLease(dir workspace.Dir, name string, unlock func()) {
	unlock()
	_ = os.Remove(dir.Path("run", name+".lock")) // its holder and Revoke may both try
}

// Revoke announces an erasure, and returns once every running proxy has acknowledged it.
func Revoke(ctx context.Context, dir workspace.Dir, st *store.Store) error {
	var erasure int64
	err := st.Update(ctx, func(tx *store.Tx) (err error) {
		if err = tx.NoteErasure(ctx); err == nil {
			erasure, err = store.Erasure(ctx, tx)
		}
		return err
	})
	if err != nil {
		return err
	}
	files, err := os.ReadDir(dir.Path("run"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, revokeLimit,
		errors.New("a server or a run on this workspace does not answer; resume it, or stop it"))
	defer cancel()
	for _, file := range files {
		var known int64
		if _, err := fmt.Sscanf(file.Name(), leasePrefix+"%d-", &known); err != nil || known >= erasure {
			continue
		}
		name := strings.TrimSuffix(file.Name(), ".lock")
		unlock, err := dir.Lock(ctx, name)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		dropLease(dir, name, unlock)
	}
	return nil
}
