package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"whet/bench/internal/rig"
)

// record is a log with one record of size bytes, between two ordinary ones.
type record struct {
	name, before, filler, after string
	size                        int64
}

// written is how much of a record is really on the disk. The rest is a hole, which no import should get to.
const written = 1100e6

func (r record) write(path string) {
	file := rig.Must(os.Create(path))
	rig.Must(file.WriteString(r.before))
	block := strings.Repeat(r.filler, 1e6/len(r.filler))
	for range min(r.size, written) / 1e6 {
		rig.Must(file.WriteString(block))
	}
	rig.Must(file.Seek(max(0, r.size-written), io.SeekCurrent))
	rig.Must(file.WriteString(r.after))
	rig.Check(file.Sync())
	rig.Check(file.Close())
}

var refusal = regexp.MustCompile(`has not ended|over the limit of [\d,]+ \w+`)

// records imports such logs, alone and twenty at once, into the workspace of a server. Each process is held to 1 GB.
func records(dir, upstream string) {
	serveUnder = oneGigabyte
	defer func() { serveUnder = "" }()
	const header = "query,response\na,b\n"
	for i, r := range []record{
		{"a CSV row of 10 MB of commas", header, ",", "\nc,d\n", 10e6},
		{"a CSV row of 1 GB of commas", header, ",", "\nc,d\n", 1e9},
		{"an event line of 600 MB", "NAV | a\nNAV | ", "x", "\nNAV | b\n", 600e6},
		{"an event line of 60 GB", "NAV | a\nNAV | ", "x", "\nNAV | b\n", 60e9},
		{"a CSV cell of 600 MB", header + `q,"`, "x", "\"\nc,d\n", 600e6},
		{"a CSV cell of 60 GB", header + `q,"`, "x", "\"\nc,d\n", 60e9},
	} {
		path, t := filepath.Join(dir, "record.log"), startWhet(dir, fmt.Sprint("records", i), upstream)
		r.write(path)
		fmt.Println(r.name)
		t.endure(func() string {
			said, _ := under(oneGigabyte, t.command("import", "--agent", "logs", path)).CombinedOutput()
			if found := refusal.FindAll(said, -1); found != nil {
				return string(found[len(found)-1])
			}
			return fmt.Sprintf("not refused: %.200s", said)
		})
		t.stop()
		rig.Check(os.Remove(path))
	}
}
