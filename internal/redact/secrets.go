package redact

import "strings"

// minWord is the shortest word that can start a secret: "Basic", or a private key's dashes.
const minWord = 5

// minKey is shorter than every key that is known by its shape.
const minKey = 16

// minBareSecret is the shortest unquoted value that is taken for a secret on its looks.
const minBareSecret = 6

// maxName is how much of a field's name is looked at.
const maxName = 64

// keyShapes are the prefixes of well-known keys, with the least length of the whole key.
var keyShapes = []struct {
	prefix string
	length int
}{
	{"sk-", 20}, {"sk_live_", 18}, {"sk_test_", 18}, {"rk_live_", 18}, {"whsec_", 24},
	{"AIza", 30}, {"GOCSPX-", 24}, {"xai-", 24}, {"gsk_", 24}, {"hf_", 30}, {"pplx-", 24}, {"r8_", 30},
	{"ghp_", 24}, {"gho_", 24}, {"ghs_", 24}, {"ghu_", 24}, {"ghr_", 24}, {"github_pat_", 30}, {"glpat-", 20},
	{"xoxb-", 18}, {"xoxp-", 18}, {"xoxa-", 18}, {"xoxs-", 18}, {"xapp-", 18},
	{"npm_", 36}, {"pypi-", 40}, {"whet_", 31},
}

// secretWord examines the word s[start:end], and what follows it if it announces a secret.
func secretWord(s string, start, end int) span {
	switch word := s[start:end]; {
	case strings.EqualFold(word, "bearer") || word == "Basic":
		if at := len(s) - len(strings.TrimLeft(strings.TrimPrefix(s[end:], "%20"), " \t")); at > end {
			if token := strings.TrimRight(s[at:runEnd(s, at, ".~+/=")], "."); len(token) >= 12 && random(token) {
				return span{at, at + len(token), Mark}
			}
		}
	case word == "-----BEGIN":
		return privateKey(s, start)
	case len(word) < minKey:
	case len(word) == 20 && (word[:4] == "AKIA" || word[:4] == "ASIA") && word == strings.ToUpper(word):
		return span{start, end, Mark}
	case strings.HasPrefix(word, "eyJ"):
		stop := runEnd(s, end, ".")
		if jwt := strings.TrimRight(s[start:stop], "."); strings.Count(jwt, ".") >= 2 {
			return span{start, start + len(jwt), Mark}
		}
	default:
		for _, shape := range keyShapes {
			if len(word) >= shape.length && strings.HasPrefix(word, shape.prefix) && !phrase(word[len(shape.prefix):]) {
				return span{start, end, Mark}
			}
		}
	}
	return span{}
}

// random tells a token from a word: it has a digit, padding, or capitals inside.
func random(s string) bool {
	return strings.ContainsAny(s, "0123456789=") || s[1:] != strings.ToLower(s[1:])
}

// phrase reports whether s is short lower-case words joined up, as identifiers are and keys are not.
func phrase(s string) bool {
	for word := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '-' || r == '_' }) {
		if len(word) > 14 || random(word) {
			return false
		}
	}
	return true
}

func privateKey(s string, start int) span {
	const label = "PRIVATE KEY"
	if !strings.Contains(s[start:min(len(s), start+48)], label) {
		return span{}
	}
	end := strings.Index(s[start:], "-----END")
	if end < 0 { // cut short: take the header and what could be its body
		return span{start, runEnd(s, start, " +/=\r\n\\"), Mark}
	}
	end += start + len("-----END")
	if tail := strings.Index(s[end:min(len(s), end+48)], "-----"); tail >= 0 {
		end += tail + len("-----")
	}
	return span{start, end, Mark}
}

// secretNames end the names of fields that hold secrets, once case and punctuation are dropped.
var secretNames = []string{
	"password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "secretkey", "privatekey",
	"subscriptionkey", "authorization", "credential", "credentials", "cookie",
}

// publicNames end like secretNames and hold none.
var publicNames = []string{"pagetoken", "nexttoken", "eostoken", "bostoken", "padtoken", "stoptoken", "maxtoken", "pertoken", "tofirsttoken"}

// queryNames hold secrets in URLs only.
var queryNames = []string{"key", "sig", "signature", "xamzsignature", "auth"}

// secretValue examines the value after the ':' or '=' at sep, and the name before it.
func secretValue(s string, sep int) span {
	if strings.HasPrefix(s[sep:], "://") {
		return urlPassword(s, sep+len("://"))
	}
	end := sep
	for end > 0 && sep-end < 8 && strings.IndexByte(" \"'\\", s[end-1]) >= 0 {
		end--
	}
	start := end
	for start > 0 && end-start < maxName && wordByte[s[start-1]] {
		start--
	}
	inQuery := s[sep] == '=' && start > 0 && (s[start-1] == '?' || s[start-1] == '&')
	name, secret := secretName(s[start:end], inQuery)
	if !secret {
		return span{}
	}
	at := sep + 1
	for at < len(s) && s[at] == ' ' {
		at++
	}
	if hit, quoted := quotedValue(s, at); quoted {
		return hit
	}
	if quote := strings.TrimSpace(s[end:sep]); quote != "" { // a JSON field: only a number can be a secret
		return span{at, numberEnd(s, at), quote + Mark + quote}
	}
	header := s[sep] == ':' && (strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "cookie"))
	value := bareValue(s[at:], header)
	variable := s[sep] == '=' && at == sep+1 && s[start:end] == strings.ToUpper(s[start:end])
	looksSecret := len(value) >= minBareSecret && (strings.ContainsAny(value, "0123456789") || header && random(value))
	if inQuery || variable || looksSecret {
		return span{at, at + len(value), Mark}
	}
	return span{}
}

// bareValue returns the unquoted value that s starts with, or "" for a placeholder, a comparison or code.
// A header's value may have spaces.
func bareValue(s string, header bool) string {
	stops := " \t\r\n\"'`\\&,;)"
	if header {
		stops = "\r\n\"'`\\"
	}
	if end := strings.IndexAny(s, stops); end >= 0 {
		s = s[:end]
	}
	if s == "" || strings.ContainsAny(s[:1], "$<{[=*:") || !header && strings.ContainsAny(s, "([") {
		return ""
	}
	return s
}

// numberEnd returns the end of the JSON number that starts with a digit at i, or i.
func numberEnd(s string, i int) int {
	end := i
	for at := i; at < len(s); at++ {
		if isDigit(s[at]) {
			end = at + 1
		} else if at == i || strings.IndexByte(".eE+-", s[at]) < 0 {
			break
		}
	}
	return end
}

// secretName reports whether word names a secret, and if so returns its letters in lower case.
func secretName(word string, inQuery bool) (name string, secret bool) {
	var buf [maxName]byte
	folded := buf[:0]
	for i := range len(word) {
		if isLetter(word[i]) {
			folded = append(folded, word[i]|0x20)
		}
	}
	endsIn := func(suffixes []string) bool {
		for _, suffix := range suffixes {
			if n := len(folded) - len(suffix); n >= 0 && string(folded[n:]) == suffix {
				return true
			}
		}
		return false
	}
	secret = endsIn(secretNames) && !endsIn(publicNames)
	for i := 0; inQuery && i < len(queryNames); i++ {
		secret = secret || string(folded) == queryNames[i]
	}
	if !secret {
		return "", false
	}
	return string(folded), true
}

// quotedValue finds the inside of a string that opens at s[at], in JSON nested to any depth.
func quotedValue(s string, at int) (hit span, quoted bool) {
	slashes := 0
	for at+slashes < len(s) && s[at+slashes] == '\\' {
		slashes++
	}
	open := at + slashes
	if open >= len(s) || s[open] != '"' && s[open] != '\'' {
		return span{}, false
	}
	// Each level of nesting doubles the backslashes. So a quote closes the string if
	// it has as many as the opening one, after any number of escaped backslashes.
	run, escapedBackslash := 0, 2*slashes+2
	for i := open + 1; i < len(s); i++ {
		switch {
		case s[i] == '\n':
			return span{open + 1, i, Mark}, true
		case s[i] == s[open] && run%escapedBackslash == slashes:
			return span{open + 1, i - slashes, Mark}, true
		case s[i] == '\\':
			run++
		default:
			run = 0
		}
	}
	return span{open + 1, len(s), Mark}, true
}

// urlPassword finds the password in scheme://user:password@host.
func urlPassword(s string, at int) span {
	colon := -1
	for i := at; i < min(len(s), at+256); i++ {
		switch c := s[i]; {
		case c == ':' && colon < 0:
			colon = i
		case c == '@' && colon >= 0:
			return span{colon + 1, i, Mark}
		case c <= ' ' || strings.IndexByte(`/"'@\`, c) >= 0:
			return span{}
		}
	}
	return span{}
}
