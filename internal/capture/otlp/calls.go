package otlp

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// tree is the spans of one trace, by start time.
type tree struct {
	spans []Span
	byID  map[string]*Span
}

func newTree(spans []Span) *tree {
	slices.SortFunc(spans, func(a, b Span) int {
		return cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End), a.Ord-b.Ord, strings.Compare(a.ID, b.ID))
	})
	t := &tree{spans: spans, byID: make(map[string]*Span, len(spans))}
	for i := range spans {
		t.byID[spans[i].ID] = &spans[i]
	}
	return t
}

// ancestors lists those that have arrived, the nearest first.
func (t *tree) ancestors(s *Span) (found []*Span) {
	for s = t.byID[s.Parent]; s != nil && len(found) < len(t.spans); s = t.byID[s.Parent] {
		found = append(found, s)
	}
	return found
}

// inherit gives s the names that only the spans around it have.
func (t *tree) inherit(s *Span) {
	for _, above := range t.ancestors(s) {
		s.Agent, s.Named, s.Meta = cmp.Or(s.Agent, above.Agent), cmp.Or(above.Named, s.Named), cmp.Or(s.Meta, above.Meta)
		s.Conversation, s.User = cmp.Or(s.Conversation, above.Conversation), cmp.Or(s.User, above.User)
	}
}

// work returns the trace's calls, each once however many spans report it, and its tool runs.
func (t *tree) work() (calls, tools []*Span) {
	logged := map[string]*Span{}
	for i := range t.spans {
		if s := &t.spans[i]; s.Kind == KindContent && logged[s.Parent] == nil {
			logged[s.Parent] = s
		} else if s.Kind == KindContent {
			all := logged[s.Parent]
			all.Input = append(slices.Clip(all.Input), s.Input...)
			all.fill(s)
		}
	}
	for i := range t.spans {
		s := &t.spans[i]
		if content := logged[s.ID]; content != nil && s.Kind == KindCall {
			s.fill(content)
		}
		switch t.inherit(s); {
		case s.Kind == KindCall:
			calls = append(calls, s)
		case s.Kind == KindTool && !slices.ContainsFunc(t.ancestors(s), s.sameTool):
			tools = append(tools, s)
		}
	}
	return sameResponses(t.unwrap(calls)), tools
}

func (s *Span) sameTool(other *Span) bool {
	return other.Kind == KindTool && other.Input[0].Parts[0].Name == s.Input[0].Parts[0].Name
}

// unwrap drops the calls that only repeat those inside them: a framework's span around a client's. If the two
// give different token counts, neither can be trusted to stand for the other, and both are kept.
func (t *tree) unwrap(calls []*Span) []*Span {
	inside, depth := map[*Span][]*Span{}, map[*Span]int{}
	for _, c := range calls {
		depth[c] = len(t.ancestors(c))
	}
	dropped := map[*Span]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(calls), func(a, b *Span) int { return depth[b] - depth[a] }) {
		inner := inside[c]
		var in, out int64
		for _, other := range inner {
			in, out = in+value(other.Usage.Input), out+value(other.Usage.Output)
		}
		ownIn, ownOut := value(c.Usage.Input), value(c.Usage.Output)
		if dropped[c] = len(inner) > 0 && (ownIn+ownOut == 0 || in+out == 0 && len(inner) == 1 || ownOut == out && (ownIn == in || out > 0)); !dropped[c] {
			c.leaveToolCallsTo(inner)
			inner = []*Span{c}
		} else if len(inner) == 1 {
			inner[0].fill(c)
		}
		for _, above := range t.ancestors(c) {
			if above.Kind == KindCall {
				inside[above] = append(inside[above], inner...)
			}
			if above.Kind != "" { // a call that a tool makes is a call of its own
				break
			}
		}
	}
	return slices.DeleteFunc(calls, func(c *Span) bool { return dropped[c] })
}

func (s *Span) leaveToolCallsTo(inner []*Span) {
	s.Output.Parts = slices.DeleteFunc(slices.Clone(s.Output.Parts), func(p trace.Part) bool {
		return p.Type == trace.PartToolCall && slices.ContainsFunc(inner, func(c *Span) bool { return slices.Contains(c.Output.Parts, p) })
	})
}

// sameResponses merges calls that are not nested. Local servers repeat response ids, so the times must overlap too.
func sameResponses(calls []*Span) []*Span {
	last := map[string]*Span{}
	return slices.DeleteFunc(calls, func(c *Span) bool {
		twin := last[c.ResponseID]
		if c.ResponseID == "" || twin == nil || !c.Start.Before(twin.End) ||
			len(c.Output.Parts) > 0 && len(twin.Output.Parts) > 0 && c.Output.Key() != twin.Output.Key() {
			last[c.ResponseID] = c
			return false
		}
		twin.fill(c)
		return true
	})
}

// fill gives s what it lacks from another report of the same call.
func (s *Span) fill(other *Span) {
	if len(s.Input) == 0 {
		s.Input = other.Input
	}
	if len(s.Output.Parts) == 0 {
		s.Output = other.Output
	}
	if value(s.Usage.Input)+value(s.Usage.Output) == 0 && other.Usage.Output != nil {
		s.Usage = other.Usage
	}
	s.Model, s.ResponseID, s.FinishReason = cmp.Or(s.Model, other.Model), cmp.Or(s.ResponseID, other.ResponseID), cmp.Or(s.FinishReason, other.FinishReason)
	s.Tools, s.CostUSD, s.Sensitive = cmp.Or(s.Tools, other.Tools), cmp.Or(s.CostUSD, other.CostUSD), s.Sensitive || other.Sensitive
}

// history returns a call's system prompt, and the messages after it.
func (s *Span) history() (system trace.Message, messages []trace.Message) {
	system.Role, messages = trace.RoleSystem, s.Input
	for len(messages) > 0 && messages[0].Role == trace.RoleSystem {
		system.Parts, messages = append(system.Parts, messages[0].Parts...), messages[1:]
	}
	return system, messages
}

// keys fingerprints a call's history up to the last reply in it, and up to its own reply. Zero means that there is none.
func (s *Span) keys() (prior, end trace.Key) {
	key := trace.KeyOf(trace.HashID(s.Agent, s.Service, s.User, s.Conversation))
	_, messages := s.history()
	for _, m := range messages {
		if key = key.Then(m.Key()); m.Role == trace.RoleAssistant {
			prior = key
		}
	}
	if len(s.Output.Parts) > 0 {
		end = key.Then(s.Output.Key())
	}
	return prior, end
}

// results finds the call that asked for each tool run. Where a tracer did not record the request,
// it is added to the last reply before the run. strays are the runs that no call came before.
func results(calls, tools []*Span) (byCall map[*Span][]trace.Part, strays []*Span) {
	type place struct {
		call *Span
		part int
	}
	byCall, taken := map[*Span][]trace.Part{}, map[place]bool{}
	for _, tool := range tools {
		request, result := tool.Input[0].Parts[0], tool.Output.Parts[0]
		before := 0
		for before < len(calls) && !calls[before].Start.After(tool.Start) {
			before++
		}
		if before == 0 {
			strays = append(strays, tool)
			continue
		}
		at, best := place{}, 0
		for _, c := range slices.Backward(calls[max(0, before-8):before]) {
			for i, p := range c.Output.Parts {
				if fit := fits(p, request); fit > best && !taken[place{c, i}] {
					at, best = place{c, i}, fit
				}
			}
		}
		if at.call == nil {
			at = place{calls[before-1], len(calls[before-1].Output.Parts)}
			at.call.Output.Parts = append(slices.Clip(at.call.Output.Parts), request)
		}
		taken[at] = true
		result.ID, result.Name = at.call.Output.Parts[at.part].ID, at.call.Output.Parts[at.part].Name
		if tool.Failed {
			result.Text, result.IsError = cmp.Or(result.Text, tool.Error, "the tool failed"), true
		}
		if result.Text != "" { // or else the next call's input may have it
			byCall[at.call] = append(byCall[at.call], result)
		}
	}
	return byCall, strays
}

// fits says how surely p is the request that a tool's span reports. 0 is not at all.
func fits(p, request trace.Part) int {
	switch {
	case p.Type != trace.PartToolCall:
	case p.ID != "" && request.ID != "":
		if p.ID == request.ID {
			return 3
		}
	case !strings.HasSuffix(request.Name, p.Name):
	case trace.CanonicalJSON(p.Text) == trace.CanonicalJSON(request.Text):
		return 2
	default:
		return 1
	}
	return 0
}
