package cli

import (
	"context"

	"whet/internal/app"
	"whet/internal/improve/promote"
	"whet/internal/prove/replay"
	"whet/internal/trace"
)

// playbookSample is how many turns a round of the playbook replays, unless --sample says.
const playbookSample = 12

func (s *session) playbook(ctx context.Context, a *app.App, r replay.Replayer, o replay.Selection, approve bool) error {
	p, err := r.Play(ctx, o, approve, promote.ProposeFor)
	s.notes.endProgress()
	if err != nil {
		return err
	}
	if s.json {
		return s.out.json(p)
	}
	s.out.line("The playbook of %s has replayed %s.", p.Agent, trace.Count(len(p.Turns), "turn"))
	if p.Pending > 0 {
		s.notes.line("Pending: %s, whose new replies need a judge (`stage_models.judge`) or a person to read them.",
			trace.Count(p.Pending, "failing turn"))
	}
	if p.Step == replay.StepApproveBacklog {
		s.printBacklog(p.Backlog)
		s.out.line("\nTo have changes proposed for this backlog, run the same command with --approve.")
		return nil
	}
	for _, id := range p.Changes {
		d, err := a.Read().Change(ctx, id, 0)
		if err != nil {
			return err
		}
		s.out.heading(d.ID + "  " + string(d.Status))
		s.out.paragraph("  ", d.Text+"\nReplay: "+d.Replay.Summary)
	}
	for _, item := range p.Unanswered {
		s.out.heading("No change could be written for this, which belongs in: " + string(item.Place))
		s.out.paragraph("  ", item.Note)
	}
	if p.Step == replay.StepApproveChanges {
		s.out.line("\nDecide each with `%s` or reject it, then run the playbook again to finish.", s.command("changes approve ID"))
	} else {
		s.out.line("\nThis round is done. Run the playbook again to start another.")
	}
	return nil
}
