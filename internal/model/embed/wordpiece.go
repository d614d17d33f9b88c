package embed

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// tokenizer is BERT's WordPiece.
type tokenizer struct {
	vocabulary map[string]int
	lowerCase  bool
}

const maxWordRunes = 100

// encode returns the ids of text between the start and end marks, at most limit of them in all.
func (t tokenizer) encode(text string, limit int) []int {
	ids := []int{t.vocabulary["[CLS]"]}
	for word := range strings.FieldsSeq(t.separate(text)) {
		ids = append(ids, t.pieces([]rune(word))...)
		if len(ids) >= limit {
			break
		}
	}
	return append(ids[:min(len(ids), limit-1)], t.vocabulary["[SEP]"])
}

// separate cleans text, and puts spaces around each punctuation mark and Chinese character.
func (t tokenizer) separate(text string) string {
	if t.lowerCase {
		text = norm.NFD.String(strings.ToLower(text))
	}
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			b.WriteByte(' ')
		case r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf) || t.lowerCase && unicode.Is(unicode.Mn, r):
		case unicode.IsPunct(r) || r < unicode.MaxASCII && unicode.IsSymbol(r) || r >= 0x3400 && unicode.Is(unicode.Han, r):
			b.WriteString(" " + string(r) + " ")
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// pieces splits a word into the longest known pieces.
func (t tokenizer) pieces(word []rune) (ids []int) {
	if len(word) > maxWordRunes {
		return []int{t.vocabulary["[UNK]"]}
	}
	for prefix := ""; len(word) > 0; prefix = "##" {
		n := len(word)
		for ; n > 0; n-- {
			if id, ok := t.vocabulary[prefix+string(word[:n])]; ok {
				ids = append(ids, id)
				break
			}
		}
		if n == 0 {
			return []int{t.vocabulary["[UNK]"]}
		}
		word = word[n:]
	}
	return ids
}
