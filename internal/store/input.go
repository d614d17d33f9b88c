package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/trace"
)

// Input is all that the model saw in one call.
type Input struct {
	System   string          `json:"system"`
	Added    string          `json:"added"` // Whet's text, which followed System
	Tools    string          `json:"tools"`
	Params   string          `json:"params"`
	Messages []trace.Message `json:"messages"`
}

// InputOf rebuilds what the model saw in a call.
func InputOf(ctx context.Context, q Querier, c trace.Call) (Input, error) {
	var history trace.Hashes
	for id := c.Input; !id.IsZero(); {
		node, err := One(ctx, q, func(n *trace.Node) []any { return []any{&n.Parent, &n.Blobs} }, "SELECT parent, blobs FROM nodes WHERE id = ?", id)
		if err != nil {
			return Input{}, fmt.Errorf("history of call %s: %w", c.ID, err)
		}
		slices.Reverse(node.Blobs)
		history = append(history, node.Blobs...)
		id = node.Parent
	}
	slices.Reverse(history)
	messages, err := Messages(ctx, q, append(trace.Hashes{c.System, c.Tools, c.Params}, history...))
	if err != nil {
		return Input{}, err
	}
	in := Input{System: messages[c.System].Text(), Tools: messages[c.Tools].Text(), Params: messages[c.Params].Text()}
	for _, h := range history {
		in.Messages = append(in.Messages, messages[h])
	}
	if c.Pin != 0 {
		pin, err := Pin(ctx, q, c.ConversationID, c.Pin)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Input{}, err
		}
		in.Added = pin.Text
		if pin.Rewrite.Fits(messages[c.System]) {
			in.System, in.Added = pin.Rewrite.To, pin.Rewrite.Added
		}
	}
	return in, nil
}
