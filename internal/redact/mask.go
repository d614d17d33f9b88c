package redact

import (
	"strings"

	"whet/internal/config"
	"whet/internal/trace"
)

// everyKind finds all personal data.
var everyKind = &Redactor{mask: []config.Personal{config.Email, config.Phone, config.Card}}

// Masker stands in for personal data in what goes to a model, and puts it back in the answer.
// Under one key a value always has the same placeholder, so the model can tell who is who.
type Masker struct {
	key    string
	masked []string // placeholders and their values, in pairs
}

// NewMasker returns a Masker for one call. The key keeps a placeholder from confirming a guess.
func NewMasker(key []byte) *Masker { return &Masker{key: string(key)} }

// Mask replaces each mail address, phone number and card number with the like of [EMAIL_7h3q9x].
func (m *Masker) Mask(s string) string {
	return replacePersonal(s, func(hit span) string {
		value := s[hit.start:hit.end]
		placeholder := strings.TrimSuffix(hit.with, "]") + "_" + trace.HashID(m.key, value)[:6] + "]"
		m.masked = append(m.masked, placeholder, value)
		return placeholder
	})
}

// Unmask undoes Mask. No value holds a character that JSON escapes, so it may be given JSON.
func (m *Masker) Unmask(s string) string {
	if len(m.masked) == 0 {
		return s
	}
	return strings.NewReplacer(m.masked...).Replace(s)
}

// Impersonal replaces personal data with the name of its kind, for text that other people will be shown.
func Impersonal(s string) string {
	return replacePersonal(s, func(hit span) string { return hit.with })
}

func replacePersonal(s string, with func(span) string) string {
	spans, personal := everyKind.scan(s)
	if !personal {
		return s
	}
	var b strings.Builder
	done := 0
	for _, hit := range spans {
		if hit.with != Mark && hit.start >= done {
			b.WriteString(s[done:hit.start])
			b.WriteString(with(hit))
			done = hit.end
		}
	}
	return b.String() + s[done:]
}
