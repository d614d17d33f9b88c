package detect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"whet/internal/trace"
)

var selfReply = Detector{
	Name:       trace.KindSelfReply,
	Doc:        "The agent answered a relay of its own output.",
	Thresholds: Thresholds{"words": 6},
	run:        findSelfReplies,
}

const (
	// relayWords is how many words a relay may add, as in "[bridge] Reed said:".
	relayWords = 6
	// relayDelay is how long a relay may take to reach another conversation.
	relayDelay = 5 * time.Minute
)

func findSelfReplies(in Input) []trace.Signal {
	var (
		signals []trace.Signal
		own     []string
	)
	for _, r := range replies(in.Conversation) {
		query := plain(r.turn.QueryText)
		relays := func(earlier string) bool {
			if !strings.Contains(query, earlier) {
				return false
			}
			before, after, _ := strings.Cut(query, earlier)
			return strings.Count(earlier, " ") > in.limits.count("words") && len(strings.Fields(before)) <= relayWords && after == "" &&
				!hasAny(" "+before+" ", " you ", " mean ", " translate ", " explain ", " why ")
		}
		relayed := slices.ContainsFunc(own[max(0, len(own)-5):], relays)
		for _, t := range in.Profile.endingIn[ending(query)] {
			delay := r.turn.StartedAt.Sub(t.At)
			relayed = relayed || t.TurnID != r.turn.ID && !in.Conversation.Untimed && delay > 0 && delay < relayDelay && relays(plain(t.Reply))
		}
		own = append(own, plain(r.text))
		if relayed && r.text != "" {
			signals = append(signals, named(onCall(r.Call, trace.KindSelfReply, trace.Critical), "relay", "The agent answers relays of its own replies",
				fmt.Sprintf("It was sent its own words, %q, and answered: %s", trace.Clip(r.turn.QueryText, 200), trace.Clip(r.text, 200))))
		}
	}
	return signals
}

// ending is the last of a plain text, by which a relay is looked up.
func ending(text string) string { return text[max(0, len(text)-20):] }
