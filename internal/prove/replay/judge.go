package replay

import (
	"context"
	"embed"
	"encoding/json"
	"errors"

	"whet/internal/llm"
	"whet/internal/trace"
)

// JudgeStage is the judge's name in the ledger and under `stage_models`.
const JudgeStage = "judge"

//go:embed prompts
var prompts embed.FS

type opinion struct {
	Reason  string `json:"reason"`
	Verdict string `json:"verdict"`
	Place   string `json:"place"`
}

func (opinion) Enums() map[string][]string {
	return map[string][]string{
		"verdict": {"same", "better", "worse", "still wrong"},
		"place":   {string(Routing), string(Tool), string(Knowledge), string(DataDocs), string(NewSource)},
	}
}

// askJudge lets a model weigh a reply that differs from the recorded one. Without a model, the diff's verdict stands.
func (r Replayer) askJudge(ctx context.Context, rec *recorded, original Attempt, a *Attempt) error {
	client := llm.New(r.Store, r.Config)
	if client.Allowed(rec.turn.Agent, JudgeStage) != nil {
		if len(rec.failures) > 0 {
			a.Note += "; only a person or a model can tell whether that fixes it"
		}
		return nil
	}
	var fault string
	if len(rec.failures) > 0 {
		fault = summary(rec.failures[0])
	}
	data, _ := json.Marshal(map[string]string{"query": trace.Clip(rec.turn.QueryText, 2000), "known_fault": fault, // strings always encode
		"old_reply": trace.Clip(original.Response, 3000), "new_reply": trace.Clip(a.Response, 3000)})
	system, err := llm.Prompt(r.Dir, prompts, "judge", nil)
	if err != nil {
		return err
	}
	o, err := llm.Ask[opinion](ctx, client, llm.Request{Agent: rec.turn.Agent, Stage: JudgeStage, System: system, MaxTokens: 400,
		Messages: []trace.Message{trace.TextMessage(trace.RoleUser, string(data))}, Turns: []string{rec.turn.ID}, Sensitive: rec.turn.Sensitive})
	switch reason := "the judge says: " + trace.Clip(trace.OneLine(o.Reason), 200); {
	case errors.Is(err, llm.ErrBudget):
		return err
	case err != nil:
		a.Note += "; not judged: " + err.Error()
	case o.Verdict == "worse":
		a.Verdict, a.Note, a.place = Regression, reason, Place(o.Place)
	case o.Verdict == "still wrong" || o.Verdict == "same" && fault != "":
		a.Verdict, a.Note, a.place = Gap, reason, Place(o.Place)
	case fault != "":
		a.Verdict, a.Note = Fixed, reason
	}
	return nil
}
