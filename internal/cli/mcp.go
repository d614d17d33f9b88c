package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/mcp"
)

func init() { register(groupCapture, mcpCommand) }

func mcpCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve an agent its context and its past, as an MCP server on stdio",
		Long: "Serve MCP on stdio. The tools get context, search past turns, report a signal, record a fact, " +
			"and read and answer the pending item. None can approve a change.",
		Example: "  claude mcp add whet -- whet mcp",
		Args:    cobra.NoArgs,
		RunE: s.writing(func(ctx context.Context, a *app.App, _ []string) (err error) {
			agent = cmp.Or(agent, os.Getenv("WHET_AGENT"))
			if agent == "" {
				if agent, err = a.Read().AgentHere(ctx, cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), ".")); err != nil {
					return err
				}
			}
			server := mcp.Server{App: a, Agent: agent, Version: version(), Conversation: os.Getenv("WHET_CONVERSATION")}
			return server.Serve(ctx, s.stdin, s.out.w)
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: WHET_AGENT, else this project's, else the only one)")
	return cmd
}
