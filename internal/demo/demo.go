// Package demo runs a simulated agent and model through a real server, and tells what Whet makes of them.
package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/change"
	"whet/internal/prove/trial"
	"whet/internal/server"
	"whet/internal/trace"
)

// The names under which the demo's traffic is stored.
const (
	agent    = "simulated-host"
	Upstream = "simulated"
)

// Config is the demo's whet.yaml. A simulated conversation is over in milliseconds, so the horizon is short.
const Config = "agents:\n  " + agent + ": {holdback: 0.3, trial_horizon: 300ms}\n"

const (
	firstConversations = 80
	batch              = 40
	maxConversations   = 4000
)

// Tell hears each chapter of the story.
type Tell func(heading string, lines ...string)

type story struct {
	server        *server.Server
	tell          Tell
	conversations int
}

// Run tells the story. Every figure in it is read back from the store.
func Run(ctx context.Context, srv *server.Server, tell Tell) error {
	s := &story{server: srv, tell: tell}
	tell("A simulated agent takes restaurant bookings",
		"The agent and its model are simulated. The proxy, detectors, rules, trials and checks are the real ones.")
	if err := s.talk(ctx, firstConversations); err != nil {
		return err
	}
	proposed, err := change.List(ctx, srv.Store,
		change.Filter{AnyAgent: true, Status: trace.ChangeProposed, Kind: trace.ChangeRule})
	if err != nil {
		return err
	}
	if len(proposed) == 0 {
		return errors.New("no change was proposed")
	}
	var waiting []string
	for _, c := range proposed {
		if err := s.approve(ctx, c); err != nil {
			return err
		}
		waiting = append(waiting, c.ID)
	}
	tell("Each rule is now on trial", "Each is withheld from 30% of new conversations, at random, and the two arms are compared.")
	for len(waiting) > 0 && s.conversations < maxConversations {
		if waiting, err = s.watch(ctx, waiting); err != nil {
			return err
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("%d trials were undecided after %d conversations", len(waiting), s.conversations)
	}
	return s.enforce(ctx)
}

// talk holds more conversations, then lets Whet catch up with them.
func (s *story) talk(ctx context.Context, n int) error {
	for range n {
		s.conversations++
		if err := converse(ctx, s.server, s.conversations, queryOf(s.conversations)); err != nil {
			return err
		}
	}
	_, err := s.server.Cycle(nil).RunAll(ctx)
	return errors.Join(err, s.server.Refresh(ctx))
}

func (s *story) approve(ctx context.Context, c trace.Change) error {
	d, err := s.server.Read().Change(ctx, c.ID, 1)
	if err != nil || d.Pattern == nil {
		return err
	}
	if _, err := s.server.Clerk().Decide(ctx, change.Decision{Action: change.Approve, ID: c.ID}); err != nil {
		return err
	}
	s.tell(fmt.Sprintf("Found in %d of %d conversations: %s", d.Pattern.Conversations, s.conversations, d.Pattern.Title),
		"Evidence: "+trace.OneLine(d.Evidence[0].Evidence), "Proposed rule "+c.ID+": "+c.Text, "Approved by the demo, in your place.")
	return s.server.Refresh(ctx)
}

// watch adds traffic, tells of the trials that it decides, and returns the others.
func (s *story) watch(ctx context.Context, waiting []string) ([]string, error) {
	if err := s.talk(ctx, batch); err != nil {
		return nil, err
	}
	trials, err := trial.List(ctx, s.server.Store, trial.Filter{})
	for _, t := range trials {
		if i := slices.Index(waiting, t.ChangeID); i >= 0 && (!t.Open || t.Finding.Verdict == trial.Ineffective) {
			waiting = slices.Delete(waiting, i, i+1)
			s.tell(fmt.Sprintf("Rule %s is %s", t.ChangeID, t.Finding.Verdict), t.Summary)
		}
	}
	return waiting, err
}
