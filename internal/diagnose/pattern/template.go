package pattern

import (
	"regexp"
	"strings"
	"unicode"
)

// Wildcard stands for a variable part of a template.
const Wildcard = "<*>"

var (
	quoted     = regexp.MustCompile("(^|[\\s(\\[=:])(\"[^\"]*\"|'[^']*'|`[^`]*`)")
	httpStatus = regexp.MustCompile(`(?i)(status|code|http)\W*$`)
	wildcards  = regexp.MustCompile(`<\*>( <\*>)+`)
)

// Template masks the parts of a message that vary between occurrences.
func Template(message string) string {
	words := strings.Fields(quoted.ReplaceAllString(message, "$1"+Wildcard))
	for i, word := range words {
		core := strings.Trim(word, `()[]{},.:;!?`)
		isStatus := i > 0 && len(core) == 3 && httpStatus.MatchString(words[i-1])
		if variable(core) && !isStatus {
			words[i] = strings.Replace(word, core, Wildcard, 1)
		}
	}
	return wildcards.ReplaceAllString(strings.Join(words, " "), Wildcard)
}

func variable(word string) bool {
	return strings.ContainsFunc(word, unicode.IsDigit) || strings.ContainsAny(word, `/\@`) || strings.Contains(word, ".")
}
