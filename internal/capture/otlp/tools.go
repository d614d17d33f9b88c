package otlp

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// lookBack is how many calls before a tool's run may have asked for it.
const lookBack = 8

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
		for _, c := range slices.Backward(calls[max(0, before-lookBack):before]) {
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
			result.Text = cmp.Or(result.Text, tool.Error, "the tool failed")
			result.IsError = true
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
