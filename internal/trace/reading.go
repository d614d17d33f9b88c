package trace

// Reader is a sort of thing that can notice failures. What only one sort can see, the others' silence says nothing
// about.
type Reader string

// The readers.
const (
	ByDetectors Reader = "detectors" // they read everything, unasked
	ByModel     Reader = "model"     // the critic or the reviewer
	ByEvaluator Reader = "evaluator" // a person or a program outside Whet
)

// Reader returns what it takes to notice another signal like s.
func (s Signal) Reader() Reader {
	switch {
	case s.Source == SourcePerson || s.Source == SourceAgent:
		return ByEvaluator
	case s.Source == SourceChallenge || s.Kind == KindFollowUp: // these come only where a person has stepped in
		return ByEvaluator
	case s.Source == SourceCritic || s.Source == SourceReviewer || s.Source == SourceQuestion:
		return ByModel
	}
	return ByDetectors
}

// Reading says that a reader has looked for failures in a conversation, whether or not it found any.
type Reading struct {
	ConversationID string `json:"conversation_id"`
	// TurnID, if set, limits it to one turn, as that stood at Seq.
	TurnID string `json:"turn_id,omitempty"`
	Seq    int64  `json:"-"`
	Reader Reader `json:"reader"`
	// Kind, if set, limits it to signals of one kind.
	Kind string `json:"kind,omitempty"`
}
