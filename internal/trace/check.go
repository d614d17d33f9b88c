package trace

import "strings"

// CheckCause identifies what a check looks for, and is the cause of its breaches.
func CheckCause(tool, forbid, ask string) string {
	return "check_" + HashID(strings.TrimSpace(tool), strings.TrimSpace(forbid), OneLine(ask))[:12]
}
