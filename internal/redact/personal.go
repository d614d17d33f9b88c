package redact

import (
	"regexp"
	"slices"
	"strings"

	"whet/internal/config"
)

// notDomains end file names such as logo@2x.png.
var notDomains = []string{"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json"}

// email finds the address around the '@' at s[at].
func email(s string, at int) span {
	start := at
	for start > 0 && at-start < 64 && (wordByte[s[start-1]] || strings.IndexByte(".+%", s[start-1]) >= 0) {
		start--
	}
	if start > 0 && start < at && s[start-1] == '\\' { // the letter of an escape in JSON text
		start++
	}
	domain := strings.TrimRight(s[at+1:runEnd(s, at+1, ".")], ".-")
	dot := strings.LastIndexByte(domain, '.')
	top := domain[dot+1:]
	if start == at || dot < 1 || len(top) < 2 || s[start:at] == "git" || slices.Contains(notDomains, top) ||
		strings.ContainsFunc(top, func(r rune) bool { return !isLetter(byte(r)) }) {
		return span{}
	}
	return span{start, at + 1 + len(domain), "[EMAIL]"}
}

var (
	// Phone numbers need their punctuation: ten bare digits are as often an order number.
	phoneShape = regexp.MustCompile(`^(\+[1-9]\d{0,2}([ .-]?\(?\d{1,4}\)?){2,6}|(1-)?(\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}|0\d{2,4} \d{3,4} \d{3,4})\b`)
	cardShape  = regexp.MustCompile(`^([2-6]\d{12,18}|[2-6]\d{3}([ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})\b`)
)

const (
	minDigits      = 9 // of a phone or card number
	maxPhoneDigits = 15
)

// personalNumber finds a phone or card number whose first digit is s[at].
func personalNumber(s string, at int) (span, config.Personal) {
	end, digits := at, 0
	for ; end < len(s) && end-at < 32 && (isDigit(s[end]) || strings.IndexByte(" .-()", s[end]) >= 0); end++ {
		if isDigit(s[end]) {
			digits++
		}
	}
	if digits < minDigits || at > 1 && s[at-1] == '.' && isDigit(s[at-2]) {
		return span{}, ""
	}
	end = min(len(s), end+1) // one more, for the word boundary
	if card := cardShape.FindString(s[at:end]); card != "" && luhn(card) {
		return span{at, at + len(card), "[CARD]"}, config.Card
	}
	if at > 0 && (s[at-1] == '+' || s[at-1] == '(') {
		if hit := phone(s, at-1, end); hit.found() {
			return hit, config.Phone
		}
	}
	if hit := phone(s, at, end); hit.found() {
		return hit, config.Phone
	}
	return span{}, ""
}

func phone(s string, start, end int) span {
	number := phoneShape.FindString(s[start:end])
	digits := 0
	for i := range len(number) {
		if isDigit(number[i]) {
			digits++
		}
	}
	decimal := strings.HasPrefix(number, "+") && strings.Count(number, ".") == 1
	if digits < minDigits || digits > maxPhoneDigits || decimal {
		return span{}
	}
	return span{start, start + len(number), "[PHONE]"}
}

// luhn reports whether a card number's check digit is right.
func luhn(number string) bool {
	sum, double := 0, false
	for i := len(number) - 1; i >= 0; i-- {
		if !isDigit(number[i]) {
			continue
		}
		d := int(number[i] - '0')
		if double {
			d = d*2%10 + d/5
		}
		sum, double = sum+d, !double
	}
	return sum%10 == 0
}
