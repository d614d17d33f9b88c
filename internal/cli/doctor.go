package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
)

func init() { register(groupStart, doctorCommand) }

func doctorCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the workspace and the model, and list the server's models",
		Long:    "Check the workspace and the model, and list the server's models. No logged text is sent. It exits 3 if it finds a problem.",
		Example: "  whet doctor",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			findings := a.Doctor(ctx)
			err := show(s, findings, func(f app.Finding) {
				if s.out.line("%-8s %s: %s", f.Status, f.Check, f.Detail); len(f.Models) > 0 {
					s.out.paragraph("         ", "It offers "+strings.Join(f.Models, ", "))
				}
			})()
			if err == nil && slices.ContainsFunc(findings, func(f app.Finding) bool { return f.Status == app.Problem }) {
				return &exitError{code: exitFound}
			}
			return err
		}),
	}
}
