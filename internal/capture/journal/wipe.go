package journal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"whet/internal/store"
	"whet/internal/workspace"
)

// Wipe drains the journal, and overwrites with zeros what was drained from the segments that are still being written.
func Wipe(ctx context.Context, ws workspace.Dir, st *store.Store) error {
	if err := Drain(ctx, ws, st); err != nil {
		return err
	}
	unlock, err := ws.Lock(ctx, "drain")
	if err != nil {
		return err
	}
	defer unlock()
	segments, err := list(ws.Journal())
	for _, name := range segments {
		drained, cursorErr := store.Cursor(ctx, st, "journal:"+name)
		file, openErr := os.OpenFile(filepath.Join(ws.Journal(), name), os.O_WRONLY, 0)
		if err := errors.Join(cursorErr, openErr); err != nil {
			return err
		}
		_, writeErr := io.CopyN(file, zeros{}, drained)
		err = errors.Join(err, writeErr, file.Close())
	}
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
