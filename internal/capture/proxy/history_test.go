package proxy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

// saw returns the messages of a call, as the store rebuilds them.
func (r *rig) saw(callID string) (texts []string) {
	r.t.Helper()
	calls := fixture.Must(store.Pick(r.t.Context(), r.Store, store.Calls, "SELECT ?", callID))(r.t)
	for _, m := range fixture.Must(store.InputOf(r.t.Context(), r.Store, calls[0]))(r.t).Messages {
		texts = append(texts, m.Text())
	}
	return texts
}

func TestForksOfOneHistoryStoreItOnce(t *testing.T) {
	r := newRig(t, "", whettest.Saying("Done."))
	var shared []string
	for i := range 100 {
		shared = append(shared, fmt.Sprint("example ", i))
	}
	for i := range 5 {
		r.post(rigChat, whettest.Asking(append(shared, fmt.Sprint("question ", i))...))
		r.drain()
	}
	r.Want("SELECT sum(length(blobs)) / 16 FROM nodes", fmt.Sprint(99+5*2)) // each has the last reply, and its question
}

func TestEveryHistoryIsRebuiltHoweverItWasReached(t *testing.T) {
	r := newRig(t, "", whettest.Saying("Done."), rigRule)
	random := rand.New(rand.NewPCG(1, 2))
	histories, sent := [][]string{{"start"}}, map[string][]string{}
	for i := range 150 {
		h, next := slices.Clone(histories[random.IntN(len(histories))]), fmt.Sprint("query ", i)
		switch cut := 2 * random.IntN(len(h)/2+1); random.IntN(8) {
		case 0: // a retry
		case 1: // an edit
			h[random.IntN(len(h))] = next
		case 2: // a rolling window
			h = append(h[cut:], "Done.", next)
		case 3: // a reply that went past the proxy
			h = append(h, "Elsewhere.", next)
		case 4: // a fork
			h = append(h[:cut], next)
		default:
			h = append(h, "Done.", next)
		}
		histories = append(histories, h)
		if random.IntN(8) == 0 {
			h = append(slices.Clone(h), "A prefill")
		}
		sent[r.post(rigChat, whettest.Asking(h...)).Header.Get("X-Whet-Call")] = h
		if i%50 == 49 {
			r.restart()
		}
	}
	for id, want := range sent {
		if got := r.saw(id); !slices.Equal(got, want) {
			t.Errorf("sent %q, and rebuilt %q", want, got)
		}
	}
}

func TestALongRequestArrivesWholeWithItsRules(t *testing.T) {
	r := newRig(t, "", whettest.Saying("Done."), rigRule)
	for _, size := range []int{10, 20 << 10, 1 << 20} {
		query := strings.Repeat(`"é\`, size/4)
		r.post(rigChat, whettest.Asking(query))
		whettest.Contains(t, r.sent("messages.0.content").Str, rigRule)
		if !gjson.Valid(r.upstream.Last().Body) || r.sent("messages.1.content").Str != query {
			t.Errorf("%d bytes arrived as %.200s", size, r.upstream.Last().Body)
		}
	}
}
