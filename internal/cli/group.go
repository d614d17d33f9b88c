package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet/internal/diagnose/pattern/mine"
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
			var (
				miner  mine.Miner
				shapes []int
			)
			lines := bufio.NewScanner(transform.NewReader(s.stdin, unicode.BOMOverride(encoding.Nop.NewDecoder())))
			lines.Buffer(make([]byte, 1<<16), math.MaxInt)
			for lines.Scan() {
				if shapes = append(shapes, miner.Add(lines.Text())); len(shapes)%(1<<16) == 0 {
					s.notes.progress("read " + trace.Count(len(shapes), "line"))
				}
			}
			if s.notes.endProgress(); lines.Err() != nil {
				return fmt.Errorf("read stdin: %w", lines.Err())
			}
			return s.printGroups(miner.Groups(), shapes)
		},
	}
}

func (s *session) printGroups(groups []mine.Group, shapes []int) (err error) {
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
