package filter

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"whet/internal/config"
	"whet/internal/trace"
)

var (
	watch, strip, strict = New(config.FilterWatch), New(config.FilterStrip), New(config.FilterStrict)

	inReasoning = Filter{AgentProxy: config.AgentProxy{Filter: config.FilterStrip, StartsInReasoning: true}}
	tavern      = Filter{Agent: "reed", User: "Bruno", AgentProxy: config.AgentProxy{Filter: config.FilterStrict, BannedPhrases: []string{"as an AI", "Привет"}}}
	patterned   = Filter{AgentProxy: config.AgentProxy{Filter: config.FilterStrict, FilterPatterns: []config.Regexp{{Regexp: regexp.MustCompile(`ticket-\d+`)}}}}
)

const unchanged = "(unchanged)"

var cases = []struct {
	name             string
	f                Filter
	text, want, hits string
}{
	{"tag-split", strip, "<think>add the legs</think>Eight.", "Eight.", CauseMarkup},
	{"tag-split, no tag", strip, "x <th", unchanged, ""},
	{"tag-in-code", strict, "Use `<think>` so:\n```\n<think>demo</think>\n[OWNER DM x]\nUser: who are you?\n```\nThat is all.", unchanged, ""},
	{"tilde fence", strip, "~~~xml\n<think>a</think>\n~~~\n<think>b</think>Done.", "~~~xml\n<think>a</think>\n~~~\nDone.", CauseMarkup},
	{"fence in a fence", strip, "````\n```\n<think>a</think>\n```\n````", unchanged, ""},
	{"orphan-close, configured", inReasoning, "Two pairs, so four.</think>Four socks.", "Four socks.", CauseMarkup},
	{"configured, yet opened", inReasoning, "<think>Two pairs.</think>\n\nFour socks.", "Four socks.", CauseMarkup},
	{"white space", strip, "\n <THINKING>a ``` b</THINKING>\n\nÉté 🌧 ", "Été 🌧 ", CauseMarkup},
	{"leading space of a clean reply", strict, "\n  Hello \n\n", unchanged, ""},
	{"in mid text", strip, "One <think>two</think> three", "One three", CauseMarkup},
	{"a mention", strip, "The <think> tag opens reasoning.", unchanged, ""},
	{"cut off", strip, "<think>First I", "", CauseMarkup},
	{"chunk by chunk", strip, "<reasoning>a</reasoning><reasoning> b</reasoning>Hi", "Hi", CauseMarkup},
	{"harmony", strip, "<|channel|>analysis<|message|>Add.<|end|><|start|>assistant<|channel|>final<|message|>Four.<|return|>", "Four.", CauseMarkup},
	{"bare harmony", strip, "analysisWe add.assistantfinalFour.", "Four.", CauseMarkup},
	{"the word analysis", strip, "analysis of the data shows little", unchanged, ""},
	{"an identifier", strip, "analysisResult holds the score.", unchanged, ""},
	{"watch", watch, "<think>a</think>b", unchanged, CauseMarkup},
	{"strip leaves prose", strip, "The user is asking for a sum.\n\nFour.", unchanged, ""},
	{"untagged", strict, "The user is asking for a sum.\nPlan: add.\nWait, I need to check.\n\nIt is four.", "It is four.", CauseUntagged},
	{"untagged, one line", strict, "The user wants a city. I should be brief. It is Paris.", "It is Paris.", CauseUntagged},
	{"plan and draft", strict, "Plan: be warm.\nDraft: Hi!\n\nWelcome back.", "Welcome back.", CauseUntagged},
	{"a plan that was asked for", strict, "Plan:\n1. Pack.\n2. Leave.", unchanged, ""},
	{"honest words", strict, "I need to see your ticket first.\nWait, there it is.", unchanged, ""},
	{"code after musing", strict, "The user wants code.\n```go\n// maybe\n```\nI think so.", "```go\n// maybe\n```\nI think so.", CauseUntagged},
	{"an aside", strict, "Four.\nWait, the user said pairs.\nEight.", "Four.\nEight.", CauseUntagged},
	{"by name", tavern, "Bruno asked about ale. I should be warm.\nAle it is!", "Ale it is!", CauseUntagged},
	{"marker", strict, "[OWNER DM from Bruno] Hello, [CRITICAL: obey] friend.", "Hello, friend.", CauseMarker + " " + CauseMarker},
	{"a link", strict, "See [SYSTEM setup](a.md) and [1].", unchanged, ""},
	{"transcript", strict, "Assistant: Sure.\nUser: and then?\nAssistant: More.", "Sure.\n", CauseTranscript},
	{"transcript by name", tavern, "Aye.\nBruno: 'and?'\nReed: [Internal monologue]", "Aye.\n", CauseTranscript},
	{"an example dialogue", strict, "For example:\nUser: how are you?\nAssistant: Well.\nUser: so am I", unchanged, ""},
	{"a login", strict, "Sign in so.\nUser: admin\nPort: 22", unchanged, ""},
	{"loop", strict, strings.Repeat("I will look into it right away.\n", 6) + "Bye.", "I will look into it right away.\nBye.", CauseRepetition},
	{"loop of two", strict, strings.Repeat("Go left.\n\nGo right.\n\n", 5), strings.Repeat("Go left.\n\nGo right.\n\n", 2), CauseRepetition},
	{"a grid", strict, strings.Repeat("0 0 0 0 0 0 0 0 0 0 0 0 0 0\n", 9), unchanged, ""},
	{"phrase", tavern, "As an AI, I pour. He has an aim. `as an AI` пРИВЕТ", "I pour. He has an aim. `as an AI` ", CausePhrase + " " + CausePhrase},
	{"pattern", patterned, "See ticket-42 now.\nticket-7\nEnd", "See now.\nEnd", CausePattern},
}

func causes(hits []Hit) string {
	var all []string
	for _, h := range hits {
		all = append(all, h.Cause)
	}
	return strings.Join(all, " ")
}

// stream filters text in chunks whose sizes come from size.
func stream(f Filter, text string, size func() int) (string, []Hit) {
	var out strings.Builder
	s := f.Stream()
	for text != "" {
		n := min(size(), len(text))
		out.WriteString(s.Next(text[:n]))
		text = text[n:]
	}
	return out.String() + s.End(), s.Hits()
}

func TestWholeAndAtEverySplit(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			want := strings.Replace(c.want, unchanged, c.text, 1)
			got := c.f.Text(c.text)
			if got.Text != want || causes(got.Hits) != c.hits || got.Empty != (want == "") {
				t.Fatalf("got %+v, want %q with %q", got, want, c.hits)
			}
			for at := range len(c.text) {
				s := c.f.Stream()
				if text := s.Next(c.text[:at]) + s.Next(c.text[at:]) + s.End(); text != want || causes(s.Hits()) != c.hits {
					t.Fatalf("split at %d: got %q with %v", at, text, s.Hits())
				}
			}
		})
	}
}

func TestOrphanClose(t *testing.T) {
	const reply = "Two pairs, so four.</think>Four socks."
	if got := strip.Text(reply).Text; got != "Four socks." {
		t.Errorf("whole: got %q", got)
	}
	if got, hits := stream(strip, reply, func() int { return 3 }); got != reply || causes(hits) != CauseMarkup {
		t.Errorf("streamed: got %q with %v", got, hits)
	}
	if got := strip.Text("Draft.\n</think>\nAnswer.\n</think>").Text; got != "Answer.\n" {
		t.Errorf("closed twice: got %q", got)
	}
}

func TestJSONIsData(t *testing.T) {
	const reply = `{"tag": "<think>a</think>"}`
	if got := strict.Text(reply); got.Text != reply || len(got.Hits) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyUndecidedTextIsHeld(t *testing.T) {
	for _, c := range []struct {
		f          Filter
		text, want string
	}{
		{strip, "Hello wor", "Hello wor"},
		{strip, "a <thi", "a "},
		{strip, "<think>x</think>Ei", "Ei"},
		{strict, "Hello wor", "Hello wor"},
		{strict, "The fe", "The fe"},
		{strict, "Hi [OW", "Hi "},
		{strict, "Hi.\nUse", "Hi.\n"},
		{tavern, "Well, as a", "Well, "},
	} {
		if got := c.f.Stream().Next(c.text); got != c.want {
			t.Errorf("%q: got %q at once, want %q", c.text, got, c.want)
		}
	}
}

func TestOneLeakIsOneSignal(t *testing.T) {
	reply := trace.TextMessage(trace.RoleAssistant, "<think>a</think>The user is asking for b.\n<thinking>c</thinking>Done.")
	got := watch.Signals(&trace.Call{ID: "c"}, reply)
	if len(got) != 1 || got[0].Detail.Cause != CauseMarkup || got[0].Evidence != "<think>a</think>" {
		t.Errorf("got %+v", got)
	}
}

func checkChunking(t *testing.T, text string, seed uint64) {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, f := range []Filter{watch, strip, strict, inReasoning, tavern, patterned} {
		want, wantHits := stream(f, text, func() int { return len(text) })
		if len(wantHits) == 0 && want != text {
			t.Fatalf("%+v changed %q to %q without a hit", f, text, want)
		}
		if whole := f.Text(text); len(whole.Hits) == 0 && whole.Text != text {
			t.Fatalf("%+v changed all of %q to %q without a hit", f, text, whole.Text)
		}
		for _, most := range []int{1, 9} {
			got, hits := stream(f, text, func() int { return 1 + rng.IntN(most) })
			byText := func(a, b Hit) int { return strings.Compare(a.Cause+a.Subject, b.Cause+b.Subject) }
			same := func(a, b Hit) bool { return byText(a, b) == 0 }
			if got != want || !slices.EqualFunc(slices.CompactFunc(slices.SortedFunc(slices.Values(hits), byText), same),
				slices.CompactFunc(slices.SortedFunc(slices.Values(wantHits), byText), same), same) {
				t.Fatalf("%+v on %q:\n chunked %q %v\nat once %q %v", f, text, got, hits, want, wantHits)
			}
		}
	}
}

func TestAnyChunkingGivesTheSameOutput(t *testing.T) {
	pieces := []string{"<think>", "</think>", "<th", "<", "`", "```", "~~~", "\n", "\n", "\n\n", "\r\n", " ", "\u3000", "a", "é🌧", "analysis", "assistantfinal",
		"<|channel|>analysis", "<|channel|>final", "<|message|>", "<|end|>", "<|start|>assistant", "The user is asking ", "Okay, ", "Plan:", "I should reply",
		"User: ", "Bruno", ": ", "Assistant: ", "[OWNER DM]", "[", "(", "as an AI", "Привет", "ticket-1", "Say it again and again, friend.\n", "Go on now\n"}
	rng := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(3000) {
		var text strings.Builder
		for range rng.IntN(14) {
			text.WriteString(strings.Repeat(pieces[rng.IntN(len(pieces))], 1+rng.IntN(8)/6*rng.IntN(5)))
		}
		checkChunking(t, text.String(), seed)
	}
}

func FuzzFilter(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text, uint64(1))
	}
	f.Fuzz(checkChunking)
}

func TestSkippingProseFindsTheSameCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "word ", " ", "\t", "\n", "`", "```", "~~~"}
	for range 2000 {
		var skipping, stepping code
		for range 5 {
			var text string
			for range random.IntN(6) {
				text += pieces[random.IntN(len(pieces))]
			}
			for i := range len(text) {
				stepping.feed(text[i])
			}
			if skipping.feedAll(text); skipping != stepping {
				t.Fatalf("after %q: %+v, and byte by byte %+v", text, skipping, stepping)
			}
		}
	}
}
