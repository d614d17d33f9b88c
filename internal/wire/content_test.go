package wire

import "testing"

func TestLooksLikeError(t *testing.T) {
	for text, want := range map[string]bool{
		"Connection refused on port 8080": true, "Permission denied": true, "bash: jq: command not found": true, "HTTP 404 Not Found": true,
		"Error handling request 7": true, "Error handling in Go is explicit.": false, "HTTP/1.1 200 OK": false, "Connections: 4": false,
	} {
		if looksLikeError(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
