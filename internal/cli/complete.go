package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/query"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// lister returns what a shell may offer.
type lister func(context.Context, *app.App) ([]cobra.Completion, error)

// addCompletions lets a shell complete agents' names, and the ids of changes and patterns, in cmd and below it.
func (s *session) addCompletions(cmd *cobra.Command) {
	changes, patterns := idsOf("changes"), idsOf("patterns")
	for flag, list := range map[string]lister{"agent": agentNames, "change": changes, "pattern": patterns} {
		_ = cmd.RegisterFlagCompletionFunc(flag, s.completer(list)) // most commands lack the flag
	}
	ids := map[string]lister{"changes": changes, "patterns": patterns}[cmd.Name()]
	for _, sub := range cmd.Commands() {
		if ids != nil && strings.Contains(sub.Use, " ID") {
			sub.ValidArgsFunction = s.completer(ids)
		}
		s.addCompletions(sub)
	}
}

// completer offers nothing where anything is wrong: a shell has no place for an error.
func (s *session) completer(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if dir, err := workspace.Find(s.dir); err == nil && dir.Exists() {
			if a, err := app.Open(cmd.Context(), dir); err == nil {
				offers, _ = list(cmd.Context(), a)
				_ = a.Close()
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// agentNames leaves out those that need quoting. Names come from logs, and some shells expand what they are offered.
func agentNames(ctx context.Context, a *app.App) (offers []cobra.Completion, err error) {
	names, err := a.Read().Agents(ctx)
	for _, name := range names {
		if trace.ShellWord(name) == name {
			offers = append(offers, name)
		}
	}
	return offers, err
}

// idsOf offers a view's first rows, each with its status.
func idsOf(view string) lister {
	return func(ctx context.Context, a *app.App) (offers []cobra.Completion, err error) {
		rows, err := a.Read().List(ctx, view, query.Selection{Limit: 200})
		for _, row := range rows {
			offers = append(offers, cobra.CompletionWithDesc(row.Get("id"), row.Get("status")))
		}
		return offers, err
	}
}
