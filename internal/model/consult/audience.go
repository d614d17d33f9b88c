package consult

import (
	"cmp"
	"context"

	"whet/internal/store"
	"whet/internal/trace"
)

// Scene is where something was said.
type Scene struct {
	Channel string
	// Audience is who may be told what was learned there: everyone if several people talk there, and otherwise its one user.
	Audience trace.Audience
	// Nameless means that it was private, but that the log names no user to keep it with.
	Nameless bool
}

// NamelessCaution goes with a change that was learned in a Nameless scene.
const NamelessCaution = "It was learned in a conversation that names no user, so it would reach everyone. Check that none of it is private."

// Scenes finds scenes, and remembers which are shared.
type Scenes struct {
	Store  store.Querier
	shared map[string]bool
}

// Of returns the scene of a turn.
func (s *Scenes) Of(ctx context.Context, t trace.Turn) (Scene, error) {
	scene := Scene{Channel: t.Meta.Get("channel"), Audience: trace.Everyone}
	shared, err := s.isShared(ctx, scene.Channel, t.ConversationID)
	switch {
	case shared:
	case t.User == "":
		scene.Nameless = true
	default:
		scene.Audience = trace.Audience("user:" + t.User)
	}
	return scene, err
}

// isShared reports whether several people talk in a channel or, where there is none, in a conversation.
func (s *Scenes) isShared(ctx context.Context, channel, conversationID string) (bool, error) {
	place := cmp.Or(channel, conversationID)
	if shared, known := s.shared[place]; known {
		return shared, nil
	}
	query := "SELECT count(DISTINCT nullif(user, '')) > 1 FROM turn WHERE conversation_id = ?"
	if channel != "" {
		// Some logs give every private chat the same channel name.
		query = `SELECT lower(?1) NOT IN ('dm', 'dms', 'direct', 'private', 'sms', 'email', 'web', 'api')
				AND (count(DISTINCT nullif(user, '')) > 1 OR count(DISTINCT agent) > 1)
			FROM turn WHERE nullif(meta, '') ->> 'channel' = ?1`
	}
	shared, err := store.Value[bool](ctx, s.Store, query, place)
	if err != nil {
		return false, err
	}
	if s.shared == nil {
		s.shared = map[string]bool{}
	}
	s.shared[place] = shared
	return shared, nil
}
