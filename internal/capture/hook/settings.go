package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

var events = []string{SessionStart, UserPromptSubmit, PreToolUse, PostToolUseFailure, Stop, SessionEnd}

// ours matches the command that Install writes, and a plain `whet hook`. The program or its workspace has Whet's name.
var ours = regexp.MustCompile(`(?i)^('.*whet.*'|\S*whet\S*) hook --dir |^('.*'|\S+) hook --dir .*\.whet|^(\S*/)?whet hook$`)

// Install returns settings with command as Whet's hook for every event. All else keeps its value and its order.
func Install(settings, command string) (string, error) {
	quoted, _ := json.Marshal(command) // a string always encodes
	return edit(settings, func(text string) (string, error) {
		text, err := remove(text)
		for _, event := range events {
			if groups := gjson.Get(text, "hooks."+event); groups.Exists() && !groups.IsArray() {
				return "", fmt.Errorf("hooks.%s is not a list; repair it first", event)
			} else if err == nil {
				text, err = sjson.SetRaw(text, "hooks."+event+".-1", `{"hooks":[{"type":"command","command":`+string(quoted)+`}]}`)
			}
		}
		return text, err
	})
}

// Uninstall returns settings without Whet's hooks.
func Uninstall(settings string) (string, error) { return edit(settings, remove) }

// edit applies change, and lays the result out as the original was.
func edit(settings string, change func(string) (string, error)) (string, error) {
	text, marked := strings.CutPrefix(settings, "\ufeff")
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	var top map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &top); err != nil {
		return "", fmt.Errorf("it is not a JSON object (%w); repair it first", err)
	}
	if hooks := gjson.Get(text, "hooks"); hooks.Exists() && !hooks.IsObject() {
		return "", errors.New("hooks is not an object; repair it first")
	}
	changed, err := change(text)
	if err != nil || gjson.Get(changed, "@ugly").Raw == gjson.Get(text, "@ugly").Raw {
		return settings, err
	}
	if changed, err = indentHooks(changed); err != nil {
		return "", err
	}
	if strings.Contains(settings, "\r\n") {
		changed = strings.ReplaceAll(strings.ReplaceAll(changed, "\r\n", "\n"), "\n", "\r\n")
	}
	if marked {
		changed = "\ufeff" + changed
	}
	return changed, nil
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)"`)

// indentHooks lays out the value of hooks, and leaves every other byte alone.
func indentHooks(text string) (string, error) {
	hooks, indent := gjson.Get(text, "hooks"), "  "
	if m := firstIndent.FindStringSubmatch(text); m != nil {
		indent = m[1]
	}
	before, after := text[:hooks.Index], text[hooks.Index+len(hooks.Raw):]
	if !hooks.Exists() {
		return text, nil
	}
	if head, added := strings.CutSuffix(before, `"hooks":`); added && strings.ContainsAny(head[len(head)-1:], ",{") && strings.TrimSpace(after) == "}" {
		if head, comma := strings.CutSuffix(head, ","); comma {
			before = strings.TrimRight(head, " \t\r\n") + ","
		} else {
			before = head
		}
		before, after = before+"\n"+indent+`"hooks": `, "\n}\n"
	}
	var laidOut bytes.Buffer
	err := json.Indent(&laidOut, []byte(hooks.Raw), indent, indent)
	return before + laidOut.String() + after, err
}

// remove deletes Whet's hooks, and what held nothing else.
func remove(text string) (_ string, err error) {
	var paths []string
	for _, event := range events {
		for i, group := range slices.Backward(gjson.Get(text, "hooks."+event).Array()) {
			for j, hook := range slices.Backward(group.Get("hooks").Array()) {
				if ours.MatchString(hook.Get("command").Str) {
					paths = append(paths, fmt.Sprintf("hooks.%s.%d.hooks.%d", event, i, j))
				}
			}
		}
	}
	for _, path := range paths {
		steps := strings.Split(path, ".")
		// Each pair is what to look at, and what to delete if that is now empty.
		for _, n := range [][2]int{{5, 5}, {4, 3}, {2, 2}, {1, 1}} {
			left := gjson.Get(text, strings.Join(steps[:n[0]], ".")+"|@ugly").Raw
			if n[0] < 5 && left != "[]" && left != "{}" {
				break
			}
			if text, err = sjson.Delete(text, strings.Join(steps[:n[1]], ".")); err != nil {
				return "", err
			}
		}
	}
	return text, nil
}
