package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whet/internal/capture/block"
	"whet/internal/store"
	"whet/internal/trace"
)

// Permit judges a tool call by the present version, which another process may have made a moment ago.
func (s *Server) Permit(ctx context.Context, agent string, call block.ToolCall) (block.Permit, error) {
	_ = s.Refresh(ctx) // the last version then stands, and the reload job reports what fails
	permit, held, err := s.Proxy.Permit(agent, call)
	for _, c := range held {
		s.reached.LoadOrStore(c.ID, false)
	}
	if err != nil || len(held) > 0 {
		return permit, err
	}
	if known, err := s.Read().Agents(ctx); err == nil && !slices.Contains(known, trace.AgentName(agent)) {
		permit.Errors = append(permit.Errors, fmt.Sprintf(
			"no agent is named %q, so no check was tried; `whet status` lists the agents", agent))
	}
	return permit, nil
}

// storeReached records the checks that have held for a permit. It runs with the drain, so no verdict waits for it.
func (s *Server) storeReached(ctx context.Context) error {
	var ids []string
	for id, stored := range s.reached.Range {
		if !stored.(bool) {
			ids = append(ids, id.(string))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.MarkReached(ctx, ids, time.Now()) })
	for _, id := range ids {
		s.reached.Store(id, err == nil)
	}
	return err
}
