package forbid

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"whet/internal/change"
	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// A rule keeps being broken if that happens in this many conversations that had it.
const minBroken = 2

var (
	// banned finds the command in "never run `git push --force`" and in "use pnpm, not npm".
	banned = regexp.MustCompile("(?i)(?:\\b(?:never|do not|don't|avoid)(?: use| run| call| using| running)?|, not|" +
		"\\binstead of|\\brather than) (?:`([^`]+)`|([\\w.+-]*\\w(?: [\\w.+=-]*\\w){0,3}))")
	// conditional marks a sentence that bans something only sometimes.
	conditional = regexp.MustCompile(`(?i)\b(if|unless|without|before|after|when|until|except|while|twice|again)\b`)
	sentenceEnd = regexp.MustCompile(`[.;!]\s+|\n`)
	// filler ends a command that stands in running text.
	filler = regexp.MustCompile(`(?i) (in|for|to|here|or|and|at|because|since|as|with|anywhere|ever|commands?)( .*)?$`)
)

// Escalations returns a blocking check for each applied rule that keeps being broken, where one can be written without
// a model: the rule answers a check that only watches, or it bans a command or a tool outright.
// With onlyNew, it looks only if conversations have changed since it last did, and only at those rules' since then.
func Escalations(ctx context.Context, st *store.Store, agent string, onlyNew bool) (drafts []Draft, err error) {
	version, err := change.Current(ctx, st, agent)
	if err != nil {
		return nil, err
	}
	var (
		checks []check.Applied
		rules  = slices.DeleteFunc(slices.Clone(version.Entries),
			func(e trace.Entry) bool { return e.Kind != trace.ChangeRule })
	)
	if len(rules) > 0 {
		checks, _ = check.InVersion(version) // the watch reports one that is broken
	}
	known, err := causes(ctx, st, agent)
	for _, rule := range rules {
		candidates, failed := enforcing(ctx, st, rule.Change, checks)
		err = errors.Join(err, failed)
		for _, d := range candidates {
			if known[d.Cause()] && d.replaces == "" {
				continue
			}
			broken, failed := d.weigh(ctx, st, rule.Change, onlyNew)
			if err = errors.Join(err, failed); broken {
				drafts = append(drafts, d)
			}
		}
	}
	return drafts, err
}

// enforcing returns the checks that would hold the agent to a rule.
func enforcing(ctx context.Context, q store.Querier, rule trace.Change, checks []check.Applied) (
	drafts []Draft, err error) {
	causes, err := store.Column[string](ctx, q, "SELECT cause FROM pattern WHERE id = ? AND kind = 'breach'",
		rule.PatternID)
	for _, c := range checks {
		if slices.Contains(causes, c.Cause()) && c.Mode == check.Watch && c.Tool != "" {
			c.Mode = check.Block
			return []Draft{{Check: c.Check, Basis: FromRule, replaces: c.Entry.ID, audience: c.Entry.Audience}}, err
		}
	}
	var tools []string
	for _, sentence := range sentenceEnd.Split(rule.Text, -1) {
		for _, m := range banned.FindAllStringSubmatch(sentence, -1) {
			words := strings.Fields(m[1] + filler.ReplaceAllString(m[2], ""))
			if conditional.MatchString(sentence) || len(words) == 0 || err != nil {
				continue
			}
			if tools == nil {
				tools, err = store.ToolNames(ctx, q, rule.Agent)
			}
			c := check.Check{Mode: check.Block, Message: trace.Clip(rule.Text, 400), Quote: sentence}
			if shell := slices.IndexFunc(tools, check.IsShell); len(words) == 1 && slices.Contains(tools, words[0]) {
				c.Tool, c.Forbid = words[0], "true"
			} else if shell >= 0 {
				c.Tool, c.Forbid = tools[shell], runsCommand(words)
			}
			if c.Tool != "" {
				drafts = append(drafts, Draft{Check: c, Basis: FromRule, audience: rule.Audience})
			}
		}
	}
	return drafts, err
}

// weigh backtests the draft on the conversations that began under the rule, and reports whether they keep breaking it.
func (d *Draft) weigh(ctx context.Context, st *store.Store, rule trace.Change, onlyNew bool) (broken bool, err error) {
	had := func(after int64) (backtest.Scope, error) {
		ids, err := store.Column[string](ctx, st, `SELECT id FROM conversation c
			WHERE agent = ?1 AND ended_at >= ?2 AND started_at >= ?2 AND seq > ?4 AND source <> 'eval' AND (
				NOT EXISTS (SELECT 1 FROM pin WHERE conversation_id = c.id) OR EXISTS (SELECT 1
					FROM pin JOIN blobs ON hash = arms
					WHERE conversation_id = c.id AND whet_text(data) ->> ?3 = 'treated'))
			ORDER BY ended_at DESC LIMIT ?5`, rule.Agent, rule.DecidedAt.Truncate(time.Second).UnixMilli(), rule.ID,
			after, Searched)
		return backtest.Scope{Agent: rule.Agent, IDs: append([]string{}, ids...)}, err
	}
	if _, err := change.Get(ctx, st, d.Change(rule.Agent).ID); !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	if onlyNew { // a cycle reads the rest only where what is new has a breach
		cursor := "escalate " + rule.ID + " " + d.Cause()
		from, err := store.Cursor(ctx, st, cursor)
		to, seqErr := store.Seq(ctx, st)
		scope, scopeErr := had(from)
		if err := errors.Join(err, seqErr, scopeErr); err != nil || len(scope.IDs) == 0 {
			return false, err
		}
		news, err := backtest.Run(ctx, st, scope, d.Check)
		if err == nil {
			err = st.Update(ctx, func(tx *store.Tx) error { return tx.SetCursor(ctx, cursor, to) })
		}
		if err != nil || news.Breaches == 0 {
			return false, err
		}
	}
	scope, err := had(0)
	if err == nil {
		d.Backtest, err = backtest.Run(ctx, st, scope, d.Check)
	}
	d.Why = fmt.Sprintf("The rule %s keeps being broken: in %d of the %s since it was applied.", rule.ID,
		d.Backtest.Conversations, trace.Count(len(scope.IDs), "conversation"))
	return err == nil && d.Backtest.Conversations >= minBroken, err
}
