//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"whet/internal/capture/logs"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

// Logs that were skipped, or that repeat themselves, would make an import look fast.
func TestTheSyntheticLogsAreReadWholeAndDoNotRepeat(t *testing.T) {
	whettest.Bulk(t)
	w, dir := fixture.New(t, ""), t.TempDir()
	fixture.Must(writeTranscripts(dir, sessionSize))(t)
	fixture.Check(t, writeArray(filepath.Join(dir, "lists.json"), 100_000))
	report := fixture.Must(logs.Import(t.Context(), w.Store, w.Config, []string{dir}, logs.Options{}))(t)
	if len(report.Skipped) > 0 || len(report.Formats) != 2 || report.Added.ToolCalls < 100 {
		t.Errorf("got %+v", report)
	}
	w.Want("SELECT count(*) - count(DISTINCT reply) FROM call", "0")
	w.Want("SELECT count(*) - count(DISTINCT answer) FROM tool_call", "0")
}
