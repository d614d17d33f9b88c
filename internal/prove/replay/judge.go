package replay

import (
	"context"
	"embed"
	"encoding/json"
	"errors"

	"whet/internal/model/llm"
	"whet/internal/trace"
)

// judgeStage is the judge's name in the ledger and under `stage_models`.
const judgeStage = "judge"

var opinionEnums = map[string][]string{
	"verdict": {"same", "better", "worse", "still wrong"},
	"place":   {string(Routing), string(Tool), string(Knowledge), string(DataDocs), string(NewSource)},
}

//go:embed prompts
var prompts embed.FS

type opinion struct {
	Reason  string `json:"reason"`
	Verdict string `json:"verdict"`
	Place   string `json:"place"`
}

// The judge's model is shown so many characters of a query and of a reply.
const (
	shownQuery = 2000
	shownReply = 3000
)

// judgeRequest puts a turn's query and other texts, by their names, to the judge's model.
func (r Replayer) judgeRequest(prompt string, turn trace.Turn, texts map[string]string) (llm.Request, error) {
	texts["query"] = trace.Clip(turn.QueryText, shownQuery)
	data, _ := json.Marshal(texts) // strings always encode
	system, err := llm.Prompt(r.Dir, prompts, prompt, nil)
	return llm.Request{Agent: turn.Agent, Stage: judgeStage, System: system, MaxTokens: 400,
		Messages: []trace.Message{trace.TextMessage(trace.RoleUser, string(data))}, Turns: []string{turn.ID}, Sensitive: turn.Sensitive}, err
}

// askJudge lets a model weigh a reply that differs from the recorded one. Without a model, the diff's verdict stands.
func (r Replayer) askJudge(ctx context.Context, rec *recorded, original Attempt, a *Attempt) error {
	client := llm.New(r.Store, r.Config)
	if client.Allowed(rec.turn.Agent, judgeStage) != nil {
		if len(rec.failures) > 0 {
			a.Note += "; only a person or a model can tell whether that fixes it"
		}
		return nil
	}
	var fault string
	if len(rec.failures) > 0 {
		fault = summary(rec.failures[0])
	}
	req, err := r.judgeRequest("judge", rec.turn, map[string]string{
		"known_fault": fault, "old_reply": trace.Clip(original.Response, shownReply), "new_reply": trace.Clip(a.Response, shownReply)})
	if err != nil {
		return err
	}
	req.Enums = opinionEnums
	o, err := llm.Ask[opinion](ctx, client, req)
	reason := "the judge says: " + trace.Clip(trace.OneLine(o.Reason), 200)
	switch {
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
