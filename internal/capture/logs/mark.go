package logs

// mark is a point in a file of lines from which reading can be taken up again.
type mark struct {
	Offset int64  `json:"offset"`
	Line   int    `json:"line"`
	Nth    int    `json:"nth"`
	State  string `json:"state,omitempty"` // what the format must remember of the lines before
}

// markAt says that r and what follows can be read without what came before.
func (f *file) markAt(r record, state string) {
	if f.raw && r.offset > 0 {
		f.mark = mark{Offset: r.offset, Line: r.line, Nth: r.nth, State: state}
	}
}
