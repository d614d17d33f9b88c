package process

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/shell"
	"whet/internal/trace"
)

// OutcomeOf reads how a task went from the last line that its command printed, or says why it cannot.
func OutcomeOf(exit shell.Exit) (outcome *float64, failure string) {
	if failure := exit.Failure(); failure != "" {
		return nil, failure
	}
	output := strings.TrimSpace(shell.Text(exit.Stdout))
	last := strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:])
	value := gjson.Get(last, "outcome")
	switch {
	case output == "":
		return nil, `it printed nothing; its last line must be like {"outcome": 1}`
	case !trace.ValidJSON(last) || !value.Exists():
		return nil, fmt.Sprintf(`its last line must be like {"outcome": 1}, and is %q`, trace.Clip(last, 200))
	case value.IsBool() || value.Type == gjson.Number && value.Num >= 0 && value.Num <= 1:
		return new(value.Float()), ""
	}
	return nil, "its outcome must be a number from 0 to 1, and is " + trace.Clip(value.Raw, 80)
}
