package erase

import (
	"context"
	"errors"

	"whet/internal/capture/posted"
	"whet/internal/change"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
)

// Forgotten says what Forget erased.
type Forgotten struct {
	Conversations []string `json:"conversations"`
	// Closed are the clients' names for those that came in live. What is sent under them is no longer recorded.
	Closed []string `json:"closed"`
	// Events counts the user's that belonged to no conversation.
	Events int `json:"events"`
	// Changes were derived from them. Their text is gone, and those that were applied are reverted.
	Changes []string `json:"changes"`
	// OutOfReach names where copies of the text may still be.
	OutOfReach []string `json:"out_of_reach"`
}

// derivedChanges selects the changes that go with the conversations ?1 and the user ?2, the latest first.
//
// A rule that also stands on other conversations is general, unless it quotes a user. Knowledge never is.
// A distilled prompt also goes if only these conversations had the system prompt that it rewrites,
// which an app may have made for that user.
const derivedChanges = `SELECT id FROM change WHERE audience = 'user:' || ?2
	OR id IN (SELECT change_id FROM change_source WHERE conversation_id IN (SELECT value FROM json_each(?1))) AND (
		kind NOT IN ('rule', 'nudge', 'strategy', 'gate')
		OR author = 'user' OR pattern_id IN (SELECT id FROM pattern WHERE kind = 'correction')
		OR NOT EXISTS (SELECT 1 FROM change_source WHERE change_id = change.id AND conversation_id NOT IN (SELECT value FROM json_each(?1))))
	OR kind = 'prompt' AND (
		SELECT min(conversation_id IN (SELECT value FROM json_each(?1))) FROM call WHERE call.agent = change.agent AND system IN (
			SELECT hash FROM blobs WHERE hash IN (SELECT system FROM call WHERE conversation_id IN (SELECT value FROM json_each(?1)))
				AND whet_text(data) = nullif(fold, '') ->> 'base'))
	ORDER BY change.rowid DESC`

// eventsOf ends a statement on the events that name the user ?1. An operator's mark is no user's.
const eventsOf = ` FROM event WHERE ?1 <> '' AND instr(meta, 'user') AND whet_user(meta) = ?1
	AND NOT (kind = 'feedback' AND ?1 = '` + posted.Marker + `')`

const looseEventsOf = eventsOf + " AND conversation_id = ''"

func conversationsOf(ctx context.Context, q store.Querier, user, conversation string) ([]string, error) {
	return store.Column[string](ctx, q, `SELECT id FROM conversation
		WHERE ?1 <> '' AND user = ?1 OR ?2 <> '' AND ?2 IN (id, key)
		UNION SELECT conversation_id FROM turn WHERE ?1 <> '' AND user = ?1
		UNION SELECT conversation_id`+eventsOf+" AND conversation_id <> ''", user, conversation)
}

// Doomed is what Forget would erase.
type Doomed struct {
	Conversations []trace.Conversation
	Events        int
	// Changes leaves out those that were written from these in turn.
	Changes []trace.Change
}

// Preview returns what Forget would erase now, and changes nothing.
func (e Eraser) Preview(ctx context.Context, user, conversation string) (d Doomed, err error) {
	user = e.Redactor.Name(user)
	ids, err := conversationsOf(ctx, e.Store, user, e.Redactor.Name(conversation))
	if err == nil {
		d.Conversations, err = store.Conversations(ctx, e.Store, store.ConversationFilter{IDs: ids})
	}
	if err == nil {
		d.Events, err = store.Value[int](ctx, e.Store, "SELECT count(*)"+looseEventsOf, user)
	}
	if err == nil {
		d.Changes, err = store.Pick(ctx, e.Store, change.List, derivedChanges, store.List(ids), user)
	}
	return d, err
}

// forgetRows erases a conversation, named by its id or by the client's name for it, or all that a user spoke in.
// In a group chat that is the whole conversation, since every later call saw the user's words.
func (e Eraser) forgetRows(ctx context.Context, tx *store.Tx, user, conversation string) (f Forgotten, err error) {
	if f.Conversations, err = conversationsOf(ctx, tx, user, conversation); err != nil {
		return f, err
	}
	if f.Events, err = forgetLooseEvents(ctx, tx, user); err != nil {
		return f, err
	}
	list := store.List(f.Conversations)
	closed, err := store.Column[string](ctx, tx, `SELECT DISTINCT key FROM conversation
		WHERE key <> '' AND source IN ('proxy', 'api', 'otel') AND id`+doomed+" ORDER BY key", list)
	if err != nil {
		return f, err
	}
	f.Closed = append([]string{}, closed...)
	turns, err := store.Column[string](ctx, tx, "SELECT id FROM turn WHERE conversation_id"+doomed, list)
	errs := []error{err, tx.Forget(ctx, "conversation", f.Conversations), tx.Forget(ctx, "turn", turns),
		tx.ForgetEndings(ctx, f.Conversations), tx.NoteLitter(ctx)}
	if user != "" {
		errs = append(errs, tx.Forget(ctx, "user", []string{user}),
			tx.Run(ctx, "DELETE FROM extraction WHERE audience = 'user:' || ? AND items = '[]'", user))
	}
	derived, err := store.Pick(ctx, tx, change.List, derivedChanges, list, user)
	f.Changes = []string{}
	for _, c := range derived {
		errs = append(errs, e.forgetChange(ctx, tx, c))
		f.Changes = append(f.Changes, c.ID)
	}
	errs = append(errs, err, forgetDigests(ctx, tx, list), conversations(ctx, tx, f.Conversations),
		tx.Run(ctx, "DELETE FROM change_source WHERE conversation_id"+doomed, list),
		tx.Run(ctx, "DELETE FROM tune_knowledge WHERE conversation_id"+doomed, list),
		forgetWordings(ctx, tx, f.Conversations),
		// The index keeps deleted words until its segments are merged.
		tx.Run(ctx, "INSERT INTO passage_words (passage_words) VALUES ('optimize')"))
	return f, errors.Join(errs...)
}

// forgetLooseEvents erases a user's events that have no conversation. Their signals are found by agent and time.
func forgetLooseEvents(ctx context.Context, tx *store.Tx, user string) (int, error) {
	err := errors.Join(
		tx.Run(ctx, "DELETE FROM signal WHERE conversation_id = '' AND (agent, at) IN (SELECT agent, at"+
			looseEventsOf+")", user),
		tx.Run(ctx, "DELETE FROM passage WHERE id IN (SELECT id"+looseEventsOf+")", user))
	events, deleting := tx.Exec(ctx, "DELETE"+looseEventsOf, user)
	if err := errors.Join(err, deleting); err != nil || events == 0 {
		return 0, err
	}
	return int(events), forgetWordings(ctx, tx, []string{""})
}

// forgetWordings erases what patterns, and the trials that froze them, had learned from the conversations alone.
func forgetWordings(ctx context.Context, tx *store.Tx, conversationIDs []string) error {
	patterns, err := pattern.Unlearn(ctx, tx, conversationIDs)
	return errors.Join(err, tx.Run(ctx, `UPDATE trial SET design = json_set(design, '$.matcher.templates', json((
			SELECT json_group_array(DISTINCT json_object('family', family, 'shape', template))
			FROM pattern_key k JOIN change c USING (pattern_id) WHERE c.id = change_id)))
		WHERE design -> '$.matcher.templates' IS NOT NULL
			AND change_id IN (SELECT id FROM change WHERE pattern_id IN (SELECT value FROM json_each(?)))`,
		store.List(patterns)))
}

func (e Eraser) forgetChange(ctx context.Context, tx *store.Tx, c trace.Change) error {
	c, err := change.Get(ctx, tx, c.ID) // reverting a later one may have brought it back
	if err != nil {
		return err
	}
	// What replaced or folded it was written from it.
	later, err := store.Pick(ctx, tx, change.List, `SELECT id FROM change
		WHERE (replaces = ?1 OR instr(fold, '"' || ?1 || '"')) AND text <> ?2 ORDER BY change.rowid DESC`,
		c.ID, change.Erased)
	for _, l := range later {
		err = errors.Join(err, e.forgetChange(ctx, tx, l))
	}
	if err == nil {
		c, err = change.Get(ctx, tx, c.ID)
	}
	if err != nil {
		return err
	}
	err = tx.Run(ctx, "UPDATE decision SET reason = '' WHERE subject = ?", c.ID) // a reason may quote it
	undo := map[trace.ChangeStatus]change.Action{trace.ChangeApplied: change.Revert, trace.ChangeProposed: change.Reject}
	if action, ok := undo[c.Status]; ok && err == nil {
		_, err = e.Decider.Decide(ctx, tx,
			change.Decision{Action: action, ID: c.ID, By: change.By{Reason: "its source was forgotten"}})
	}
	return errors.Join(err,
		tx.Run(ctx, `UPDATE change SET text = ?1, name = '', trigger = '', rationale = '',
			audience = iif(audience LIKE 'user:%', 'user:' || ?1, audience) WHERE id = ?2`, change.Erased, c.ID),
		tx.Run(ctx, "DELETE FROM replay WHERE change_id = ?", c.ID),
		tx.Run(ctx, "UPDATE trial SET design = json_remove(design, '$.matcher.templates') WHERE change_id = ?", c.ID),
		// Calls about other conversations were shown it, among the agent's rules and state.
		tx.Run(ctx, "UPDATE ledger SET sent = NULL WHERE ? IN (agent, '*') AND at >= ?", c.Agent, c.CreatedAt.UnixMilli()),
		tx.Run(ctx, "DELETE FROM change_note WHERE change_id = ?1 OR instr(text, ?1)", c.ID),
		// Other conversations' pins hold its text too. Without them, those that still run are pinned afresh.
		tx.Run(ctx, "DELETE FROM pin WHERE (SELECT whet_text(data) ->> ? FROM blobs WHERE hash = arms) = 'treated'", c.ID))
}

// forgetDigests erases what holds text of several conversations at once.
func forgetDigests(ctx context.Context, tx *store.Tx, list string) error {
	return errors.Join(
		tx.Run(ctx, "UPDATE pending SET answer = NULL WHERE pattern_id IN (SELECT pattern_id FROM signal WHERE conversation_id"+doomed+")", list),
		tx.Run(ctx, "DELETE FROM playbook WHERE agent IN (SELECT agent FROM conversation WHERE id"+doomed+")", list),
		tx.Run(ctx, `UPDATE ledger SET sent = NULL WHERE agent IN (SELECT agent FROM conversation WHERE id`+doomed+`)
			AND id NOT IN (SELECT ledger_id FROM ledger_turn)`, list))
}
