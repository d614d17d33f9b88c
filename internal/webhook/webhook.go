// Package webhook tells a Slack-compatible webhook what needs a person.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"whet/internal/config"
	"whet/internal/store"
)

const timeout = 15 * time.Second

// current selects what is worth a notice now; a revert is news for a week. ?1 is the time, and ?2 the wanted events.
const current = `SELECT event, subject FROM (
	SELECT 'critical_pattern' AS event, id AS subject FROM pattern WHERE severity = 'critical' AND status = 'open' AND signals > 0
	UNION ALL SELECT 'regressed_pattern', id FROM pattern WHERE status = 'regressed' AND signals > 0
	UNION ALL SELECT 'waiting_change', id FROM change WHERE status = 'proposed'
	UNION ALL SELECT 'automatic_revert', change_id FROM trial WHERE verdict = 'harmful' AND decided_at > ?1 - 7 * 86400000
) WHERE ?2 = '[]' OR event IN (SELECT value FROM json_each(?2))`

// Queue notes what is new, forgets what no longer holds, and reports whether a delivery is due.
func Queue(ctx context.Context, st *store.Store, hook config.Webhook, now time.Time) (due bool, err error) {
	var events []string
	for _, e := range hook.Events {
		events = append(events, string(e))
	}
	err = st.Update(ctx, func(tx *store.Tx) error {
		args := []any{now.UnixMilli(), store.List(events)}
		err := errors.Join(tx.Run(ctx, "DELETE FROM notice WHERE (event, subject) NOT IN ("+current+")", args...),
			tx.Run(ctx, "INSERT OR IGNORE INTO notice (event, subject, due) SELECT event, subject, ?1 FROM ("+current+")", args...))
		if err == nil {
			due, err = store.Value[bool](ctx, tx, "SELECT EXISTS (SELECT 1 FROM notice WHERE due <= ?)", now.UnixMilli())
		}
		return err
	})
	return due, err
}

// Deliver sends every undelivered notice in one message, with links to the dashboard if its URL is known.
// Only one caller at a time may run it.
func Deliver(ctx context.Context, st *store.Store, hook config.Webhook, dashboard string, now time.Time) error {
	var notices []notice
	// The retry is booked first, in case the process ends while it waits: after 10 seconds, doubling up to 85 minutes.
	err := st.Update(ctx, func(tx *store.Tx) (err error) {
		if notices, err = undelivered(ctx, tx); err != nil {
			return err
		}
		return tx.Run(ctx, "UPDATE notice SET due = ? + (10000 << min(attempts, 9)), attempts = attempts + 1 WHERE due IS NOT NULL", now.UnixMilli())
	})
	if err != nil || len(notices) == 0 {
		return err
	}
	failure := post(ctx, hook, compose(notices, cmp.Or(string(hook.DashboardURL), dashboard)))
	reason := ""
	if failure != nil {
		reason = failure.Error()
	}
	return errors.Join(failure, st.Update(ctx, func(tx *store.Tx) error {
		return tx.Run(ctx, "UPDATE notice SET error = ?1, due = iif(?1 = '', NULL, due) WHERE due IS NOT NULL AND attempts > 0", reason)
	}))
}

// Failure says why the latest delivery failed, or is "".
func Failure(ctx context.Context, q store.Querier) (string, error) {
	return store.Value[string](ctx, q, "SELECT ifnull(max(error), '') FROM notice WHERE due IS NOT NULL")
}

var client = &http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post returns errors that leave out the URL, which is a secret.
func post(ctx context.Context, hook config.Webhook, m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(string(hook.URL), os.Getenv(hook.URLEnv)), bytes.NewReader(body))
	if err != nil || req.URL.Host == "" {
		return fmt.Errorf("the variable %s holds no URL; set it where Whet runs", hook.URLEnv)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil {
		return err
	}
	_ = resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d; check its URL", resp.StatusCode)
	}
	return nil
}
