package hook

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/agent"
	"whet/internal/capture/block"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/wire"
)

// countWait bounds how long a tool waits for a busy store to count a failure.
const countWait = 300 * time.Millisecond

// judge tries the blocking checks on a tool call, and returns why it is refused, or "". The breach is stored with the
// transcript, which has the refusal as the call's result.
func (r Responder) judge(ctx context.Context, in Input, name string) (refusal string, err error) {
	name = trace.AgentName(name)
	failClosed := r.Config.Agent(name).ChecksFailClosed
	state, err := agent.Load(ctx, r.Store, nil)
	if err != nil && failClosed {
		return block.Refusal([]string{"The checks cannot be read: " + err.Error()}), nil
	} else if err != nil {
		return "", err
	}
	id := trace.ConversationID(name, r.Briefer.Redactor.Name(in.Session))
	checks := block.For(state, block.Conversation{Agent: name, ID: id}).Covering(in.Tool)
	call := check.Input{Tool: in.Tool, Arguments: string(in.ToolInput), Now: time.Now()}
	var (
		past   []trace.Message
		unread error
	)
	if checks.Read("history", "query", "reply") {
		past, unread = in.past()
	}
	for _, m := range past {
		if m.OpensTurn() {
			call.Query = m.Text()
		}
		if m.Role != trace.RoleAssistant {
			call.Reply = ""
		} else {
			call.Reply += m.Text()
		}
	}
	v := checks.Judge(call, func() (*check.History, error) { return check.HistoryOf(past), unread }, failClosed)
	if v.Failures != nil {
		ctx, cancel := context.WithTimeout(ctx, countWait)
		defer cancel()
		_ = r.Store.Update(ctx, func(tx *store.Tx) (err error) { // the verdict matters more than its count
			for _, f := range v.Failures {
				err = errors.Join(err, tx.AddLoss(ctx, store.Unchecked(f.ID), 1))
			}
			return err
		})
	}
	if !v.Blocked {
		return "", nil
	}
	return block.Refusal(v.Messages()), nil
}

// past reads the transcript's messages up to the tool call. The store will not have them until the turn ends.
func (in Input) past() (messages []trace.Message, err error) {
	file := in.Transcript
	if in.Subagent != "" {
		file = filepath.Join(strings.TrimSuffix(file, ".jsonl"), "subagents",
			filepath.Base("agent-"+in.Subagent+".jsonl"))
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(data) {
		fields := gjson.GetManyBytes(line, "message", "isMeta", "isCompactSummary")
		if !fields[0].IsObject() || fields[1].Bool() || fields[2].Bool() {
			continue
		}
		m := wire.Anthropic.Message(fields[0].Raw)
		for i, p := range m.Parts {
			if p.Type == trace.PartToolCall && p.ID == in.ToolUse {
				m.Parts = m.Parts[:i]
				return append(messages, m), nil
			}
		}
		messages = append(messages, m)
	}
	return messages, nil
}
