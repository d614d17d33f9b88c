package cycle

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"whet/internal/webhook"
	"whet/internal/workspace"
)

// webhookWait lets a command hear a prompt answer before it exits. A slower delivery goes on behind the cycle.
const webhookWait = time.Second

func runWebhook(ctx context.Context, env Env, _ *Report) error {
	hook := env.Config.Webhook
	if hook == nil {
		return nil
	}
	if due, err := webhook.Queue(ctx, env.Store, *hook, time.Now()); err != nil || !due {
		return err
	}
	unlock, err := env.Dir.TryLock("webhook")
	if errors.Is(err, workspace.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	dashboard, _ := os.ReadFile(env.Dir.Path("run", "serve.url")) // without a server there is nothing to link to
	done := make(chan error, 1)
	go func() {
		err := webhook.Deliver(ctx, env.Store, *hook, strings.TrimSpace(string(dashboard)), time.Now())
		unlock()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			env.Progress("the webhook failed, and will be tried again: " + err.Error())
		}
	case <-time.After(webhookWait):
	}
	return nil
}
