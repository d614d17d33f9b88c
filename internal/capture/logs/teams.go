package logs

import (
	"slices"

	"github.com/tidwall/gjson"
)

// teamFormat is a named variant of the multi-agent format: what one harness writes that no other does.
// Its conversations are stored as multi-agent ones.
type teamFormat struct {
	detect func(record gjson.Result) bool
	// outcome is the field that says whether the run succeeded.
	outcome string
	// executor is the speaker that runs code, also in a run where it reports no exit code.
	executor string
}

var teamFormats = []teamFormat{whoAndWhen, agentBuilder}

// whoAndWhen is the Who&When benchmark, half of whose runs spell is_correct in their own way.
var whoAndWhen = teamFormat{
	detect:  func(r gjson.Result) bool { return r.Get("is_corrected").Exists() },
	outcome: "is_corrected",
}

// agentBuilder is the teams that AutoGen's AgentBuilder and CaptainAgent assemble.
var agentBuilder = teamFormat{
	detect: func(r gjson.Result) bool {
		return slices.ContainsFunc(speakerList(r).Array(), func(m gjson.Result) bool {
			name, _ := speakerOf(m)
			return name == agentBuilderExecutor
		})
	},
	executor: agentBuilderExecutor,
}

const agentBuilderExecutor = "Computer_terminal"

// teamConventions returns a run's outcome and the speakers that are known to run code.
func teamConventions(r gjson.Result) (outcome gjson.Result, executors map[string]bool) {
	outcome, executors = r.Get("is_correct"), map[string]bool{}
	for _, format := range teamFormats {
		if !format.detect(r) {
			continue
		}
		if format.outcome != "" && !outcome.Exists() {
			outcome = r.Get(format.outcome)
		}
		if format.executor != "" {
			executors[format.executor] = true
		}
	}
	return outcome, executors
}
