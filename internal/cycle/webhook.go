package cycle

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/webhook"
	"whet/internal/workspace"
)

// webhookWait lets a command hear a prompt answer before it exits. A slower delivery goes on behind the cycle.
const webhookWait = time.Second

func notify(dir workspace.Dir, st *store.Store, hook *config.Webhook, progress func(string)) work {
	return func(ctx context.Context, _ *Report) error {
		if hook == nil {
			return nil
		}
		return deliver(ctx, dir, st, *hook, progress)
	}
}

func deliver(ctx context.Context, dir workspace.Dir, st *store.Store, hook config.Webhook,
	progress func(string)) error {
	if due, err := webhook.Queue(ctx, st, hook, time.Now()); err != nil || !due {
		return err
	}
	unlock, err := dir.TryLock("webhook")
	if errors.Is(err, workspace.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	dashboard, _ := os.ReadFile(dir.Path("run", "serve.url")) // without a server there is nothing to link to
	done := make(chan error, 1)
	go func() {
		err := webhook.Deliver(ctx, st, hook, strings.TrimSpace(string(dashboard)), time.Now())
		unlock()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			progress("the webhook failed, and will be tried again: " + err.Error())
		}
	case <-time.After(webhookWait):
	}
	return nil
}
