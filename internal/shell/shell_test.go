//go:build unix

package shell

import (
	"strings"
	"testing"
	"time"
)

func TestRunKeepsTheStartOfTheOutputAndTheExitCode(t *testing.T) {
	r, err := Run(t.Context(), Script{Text: `echo "warn $WHET_AGENT"; yes | head -3000000; exit 3`, Agent: "reed"})
	if err != nil || r.Code != 3 || !strings.HasPrefix(r.Stdout, "warn reed\n") || len(r.Stdout) > maxOutput {
		t.Errorf("exit %d, %d bytes, %v", r.Code, len(r.Stdout), err)
	}
}

func TestRunFailsAScriptThatOutlastsItsTime(t *testing.T) {
	r, err := Run(t.Context(), Script{Text: `trap 'exit 0' TERM; sleep 600 & wait`, Timeout: 100 * time.Millisecond})
	if err == nil || r.Code == 0 {
		t.Errorf("exit %d, %v", r.Code, err)
	}
}
