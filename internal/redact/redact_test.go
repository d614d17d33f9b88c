package redact

import (
	"strings"
	"testing"

	"whet/internal/config"
	"whet/internal/trace"
)

// In each case, what stands between « and » is the secret.
var secrets = []string{
	"key «sk-proj-" + "A1b2C3d4E5f6G7h8I9j0K1l2» here",
	"«ghp_" + "A1b2C3d4E5f6G7h8I9j0K1l2M3n4».",
	"id «AKIA" + "ABCDEFGH12345678»",
	"Authorization: «Bearer abc123def456ghi789»",
	"bearer «abcdefghijkl9»",
	"the flagbearer and a bearer «abc123def456ghi789» bearer",
	"BEARER  «abc123def456ghi789»",
	"https://x.test/?h=Bearer%20«abc123def456ghi789»",
	"https://x.test/?next=%2Fv1%3Fk%3D«sk-" + "A1b2C3d4E5f6G7h8I9j0»",
	"use Bearer «abc123def456ghi789».",
	"«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl»",
	"DB_PASSWORD=«hunter»\nPORT=5432",
	`{"api_key": "«two words»", "model": "m"}`,
	`{"body":"{\"password\":\"«a\\\"b»\"}"}`,
	`{"log":"line\n«sk-` + `A1b2C3d4E5f6G7h8I9j0»"}`,
	"postgres://ann:«s3cret»@db/shop",
	"GET /v1?alt=sse&key=«FAKE-KEY-7Q2» HTTP/1.1",
	"«-----BEGIN RSA PRIVATE " + "KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----» after",
}

func TestSecretsAreRemoved(t *testing.T) {
	for _, c := range secrets {
		before, rest, _ := strings.Cut(c, "«")
		secret, after, _ := strings.Cut(rest, "»")
		text := before + secret + after
		if got := new(Redactor).String(text); got != before+Mark+after || trace.ValidJSON(text) && !trace.ValidJSON(got) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestASecretNumberBecomesAString(t *testing.T) {
	for _, number := range []string{"1234", "12.34", "1e-3"} {
		if got := new(Redactor).String(`{"password": ` + number + `, "n": 1}`); got != `{"password": "`+Mark+`", "n": 1}` {
			t.Errorf("%s gave %s", number, got)
		}
	}
}

func TestLookalikesStay(t *testing.T) {
	for _, text := range []string{
		"sk-learn-is-a-library-for-python", "the bearer of bad news", "Basic understanding", `{"max_tokens": 100, "next_page_token": "abc123"}`,
		"password = getpass()", "token: ${TOKEN}", "if secret == other", "Password: required", "https://example.com:8080/a@b",
		`{"time_to_first_token": 520}`,
		"logo@2x.png", "git@example.com", "order 1234567890", "pi is 3.14159265358979", "2026-03-14 10:20:30", "4111 1111 1111 1112",
	} {
		if got, sensitive := new(Redactor).Text(text); got != text || sensitive {
			t.Errorf("%q became %q, sensitive %v", text, got, sensitive)
		}
	}
}

func TestPersonalDataIsNoticedAndMaskedOnRequest(t *testing.T) {
	masking := New(config.Redact{Mask: []config.Personal{config.Email, config.Phone, config.Card}})
	for text, want := range map[string]string{
		"to ann.b+x@example.org.": "to [EMAIL].", "call (555) 010-4477": "call [PHONE]", "+44 20 7946 0000": "[PHONE]", "4111 1111 1111 1111": "[CARD]",
	} {
		if kept, sensitive := new(Redactor).Text(text); kept != text || !sensitive || masking.String(text) != want {
			t.Errorf("%q: kept as %q, sensitive %v, masked as %q", text, kept, sensitive, masking.String(text))
		}
	}
}

func TestOperatorPatternsKeepNamesApartAndMetaValid(t *testing.T) {
	cfg, err := config.Parse([]byte(`redact: {patterns: ['\d{5}']}`))
	if err != nil {
		t.Fatal(err)
	}
	r := New(cfg.Redact)
	if a, b := r.Name("c-11111"), r.Name("c-22222"); a == b || strings.Contains(a, "11111") {
		t.Errorf("the names became %q and %q", a, b)
	}
	if meta, _ := r.Meta(`{"zip":12345}`); !trace.ValidJSON(string(meta)) || strings.Contains(string(meta), "12345") {
		t.Errorf("the meta became %s", meta)
	}
	m := trace.TextMessage(trace.RoleUser, "at 12345")
	if clean, _ := r.Message(m); clean.Text() != "at "+Mark || m.Text() != "at 12345" {
		t.Errorf("the copy is %q, and the original %q", clean.Text(), m.Text())
	}
}

func FuzzText(f *testing.F) {
	for _, c := range secrets {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(c))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := new(Redactor).String(text); got != text && !strings.Contains(got, Mark) {
			t.Errorf("%q became %q without a mark", text, got)
		}
	})
}
