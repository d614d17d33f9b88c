package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"unsafe"

	"github.com/spf13/cobra"

	"whet/internal/pattern/mine"
	"whet/internal/trace"
)

func init() { register(groupDiagnose, groupCommand) }

func groupCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "group",
		Short:   "Group the lines of stdin by template, as patterns are grouped",
		Long:    "Reads one message a line and prints, line for line, the id of its final group, a tab and the group's template.",
		Example: "  whet group < errors.log | sort | uniq -c | sort -rn",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			endOnInterrupt()
			var (
				miner  mine.Miner
				shapes []int32
			)
			chunks := bufio.NewScanner(decoded(s.stdin))
			chunks.Buffer(make([]byte, 1<<16), math.MaxInt)
			chunks.Split(wholeLines)
			for chunks.Scan() {
				// The miner copies what it keeps. Copying all the input too would cost a third of the time.
				for line := range strings.Lines(unsafe.String(&chunks.Bytes()[0], len(chunks.Bytes()))) {
					shapes = append(shapes, int32(miner.Add(line)))
					if len(shapes)%(1<<16) == 0 {
						s.notes.progress("read " + trace.Count(len(shapes), "line"))
					}
				}
			}
			s.notes.endProgress()
			if chunks.Err() != nil {
				return fmt.Errorf("read stdin: %w", chunks.Err())
			}
			return s.printGroups(miner.Groups(), shapes)
		},
	}
}

// wholeLines splits input into as many lines as have been read, so that no line needs a copy of its own.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	n := bytes.LastIndexByte(data, '\n') + 1
	if atEOF {
		n = len(data)
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

func (s *session) printGroups(groups []mine.Group, shapes []int32) (err error) {
	if s.json {
		rows := make([]mine.Group, len(shapes))
		for i, shape := range shapes {
			rows[i] = groups[shape]
		}
		return s.out.json(rows)
	}
	printed := make([]string, len(groups))
	for i, g := range groups {
		printed[i] = fmt.Sprintf("%d\t%s\n", g.ID, trace.Printable(g.Template))
	}
	out := bufio.NewWriterSize(s.out.w, 1<<16)
	for i := 0; i < len(shapes) && err == nil; i++ {
		_, err = io.WriteString(out, printed[shapes[i]])
	}
	return cmp.Or(err, out.Flush())
}
