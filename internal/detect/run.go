package detect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"whet/internal/trace"
)

var runErrors = Detector{
	Name: trace.KindRunError,
	Doc:  "A run printed an error on stderr, exited with a failure, or logged an event of one of its failure_kinds.",
	run:  findRunErrors,
}

var (
	stderrError = regexp.MustCompile(`(?i)\b(\w*error|\w*exception|fatal|panic|failed|segmentation fault|out of memory)\b|command not found|: not found$` +
		`|no such file|permission denied|connection refused|no space left|unbound variable|cannot \w+`)
	harmless = regexp.MustCompile(`(?i)^\s|^(traceback|during handling|the above exception)|\b(0|no|without) (errors?|failed|failures?)\b|\b(errors?|failed)[=:] ?(0|none|null|nil|false)\b` +
		`|^\W*(\S+\s+){0,3}\W*(\w*warn(ing)?|info|debug|notice)\b|[/_-]error|error[_/-]|error\.\w`)
	failureKinds = []string{"error", "fail", "failure", "fatal", "exception", "crash"}
	// interrupted are the exit codes of a run that a person or a supervisor stopped.
	interrupted = []string{"130", "143"}
)

func findRunErrors(in Input) []trace.Signal {
	var signals []trace.Signal
	kinds, explained := in.Settings.FailureKinds, false
	if kinds == nil {
		kinds = failureKinds
	}
	for _, e := range in.Events {
		s := onEvent(e, trace.KindRunError)
		switch code := e.Meta.Get("code"); {
		case e.Kind == "stderr" && stderrError.MatchString(e.Text) && !harmless.MatchString(e.Text):
			s.Detail.Summary, explained = errorLine(errorBody(e.Text)), true
		case slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, e.Kind) }):
			s.Detail.Subject, s.Detail.Summary, explained = e.Kind, errorLine(errorBody(e.Text)), true
		case e.Kind == "exit" && code != "" && code != "0" && !slices.Contains(interrupted, code) && !explained:
			s = named(s, "exit:"+code, "Runs exit with code "+code, cmp.Or(e.Text, "exit code "+code))
		default:
			continue
		}
		if line := s.Detail.Summary; outage.MatchString(line) && !hasAny(strings.ToLower(line), "refused") {
			s.Severity = trace.Info
			s = named(s, trace.CauseOutage, "A service that a run depends on was unavailable", e.Text)
		}
		signals = append(signals, s)
	}
	return signals
}
