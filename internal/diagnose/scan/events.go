package scan

import (
	"context"
	"errors"
	"iter"
	"slices"

	"whet/internal/detect"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	eventPageSize = 5000
	// eventLookBack is how many earlier events are read again, so that a loop is seen across cycles.
	eventLookBack = 500
)

// Events runs the detectors on the events that are new since the last scan.
func (sc Scanner) Events(ctx context.Context) error {
	return sc.Store.Follow(ctx, EventCursor, "event", eventPageSize, func(from, to int64) (func(*store.Tx) error, error) {
		page, err := store.Events(ctx, sc.Store, store.EventFilter{Changed: store.Span{After: from, Through: to}})
		if err != nil {
			return nil, err
		}
		var signals []trace.Signal
		for events := range ByConversation(page) {
			found, err := sc.judgeEvents(ctx, events)
			if err != nil {
				return nil, err
			}
			signals = append(signals, found...)
		}
		return func(tx *store.Tx) error { return put(ctx, tx, signals) }, nil
	})
}

// ByConversation yields each run of events that have one agent and conversation.
func ByConversation(events []trace.Event) iter.Seq[[]trace.Event] {
	return func(yield func([]trace.Event) bool) {
		for len(events) > 0 {
			n := 1
			for n < len(events) && events[n].Agent == events[0].Agent && events[n].ConversationID == events[0].ConversationID {
				n++
			}
			if !yield(events[:n]) {
				return
			}
			events = events[n:]
		}
	}
}

// judgeEvents returns the signals that new events of one conversation add to those of the events before them.
func (sc Scanner) judgeEvents(ctx context.Context, fresh []trace.Event) ([]trace.Signal, error) {
	first := fresh[0]
	earlier, err := store.Pick(ctx, sc.Store, store.Events, `SELECT id FROM event
		INDEXED BY event_conversation WHERE conversation_id = ? AND agent = ? AND (at, ord) < (?, ?)
		ORDER BY at DESC, ord DESC LIMIT ?`,
		first.ConversationID, first.Agent, first.At.UnixMilli(), first.Ord, eventLookBack)
	untimed, untimedErr := store.Value[bool](ctx, sc.Store, "SELECT ifnull(max(untimed), 0) FROM conversation WHERE id = ?", first.ConversationID)
	slices.Reverse(earlier)
	in := detect.Input{Conversation: &trace.Conversation{ID: first.ConversationID, Agent: first.Agent, Untimed: untimed}, Settings: sc.Config.Agent(first.Agent), Events: earlier}
	old := map[string]bool{}
	for _, s := range detect.Run(in) {
		old[s.ID] = true
	}
	in.Events = append(in.Events, fresh...)
	return slices.DeleteFunc(detect.Run(in), func(s trace.Signal) bool { return old[s.ID] }), errors.Join(err, untimedErr)
}
