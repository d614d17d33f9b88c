package eval

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/shell"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// The defaults.
const (
	DefaultJobs    = 4
	DefaultTimeout = 10 * time.Minute
)

// The limits.
const (
	maxJobs = 256
	maxRuns = 200_000
)

// Bench is the operator's tasks, and how to run them.
type Bench struct {
	Job  shell.Job
	File string
	// Times is how often each task runs in each arm, and Jobs how many runs go at once.
	Times, Jobs int
	Tasks       []trace.Task
}

// Open fills in what b lacks from an agent's setting, which may be nil, and reads the tasks.
func (b Bench) Open(dir workspace.Dir, setting *config.Eval, clean func(string) string) (_ Bench, err error) {
	setting, project := cmp.Or(setting, &config.Eval{}), filepath.Dir(string(dir))
	if len(b.Job.Args) == 0 && setting.Command != "" {
		b.Job.Args, b.Job.Dir = []string{"sh", "-c", setting.Command}, project
	}
	if b.File == "" && setting.Tasks != "" {
		if b.File = setting.Tasks; !filepath.IsAbs(b.File) {
			b.File = filepath.Join(project, b.File)
		}
	}
	b.Times, b.Jobs = cmp.Or(b.Times, int(setting.Times), 1), cmp.Or(b.Jobs, int(setting.Jobs), DefaultJobs)
	b.Job.Timeout = cmp.Or(b.Job.Timeout, time.Duration(setting.Timeout), DefaultTimeout)
	switch {
	case len(b.Job.Args) == 0 || b.File == "":
		return b, fmt.Errorf("%w: give --tasks FILE and, after --, the command that runs one task; "+
			"or set `eval: {tasks: FILE, command: …}` for the agent in whet.yaml", trace.ErrInvalid)
	case b.Times < 1 || b.Jobs < 1 || b.Jobs > maxJobs || b.Job.Timeout < 0:
		return b, fmt.Errorf("%w: times and the timeout must be above 0, and jobs from 1 to %d", trace.ErrInvalid, maxJobs)
	}
	if _, err := exec.LookPath(b.Job.Args[0]); err != nil {
		return b, fmt.Errorf("the command cannot be started: %w", err)
	}
	if b.Tasks, err = ReadTasks(b.File, clean); err == nil && b.Times > maxRuns/2/len(b.Tasks) {
		err = fmt.Errorf("%w: that is over %s; use fewer tasks, or fewer times", trace.ErrInvalid, trace.Count(maxRuns,
			"run"))
	}
	return b, err
}

// On returns a plan with the bench's tasks.
func (b Bench) On(p Plan) Plan {
	p.Tasks, p.Times, p.Command = b.Tasks, b.Times, strings.Join(b.Job.Args, "\x00")
	return p
}
