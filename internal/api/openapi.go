package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"whet/internal/agent"
	"whet/internal/capture/block"
	"whet/internal/filter"
	"whet/internal/store"
)

func init() {
	register(func(rt *Router) {
		rt.Public("GET /api/v1/openapi.json", endpoint(func(r *http.Request) (any, error) { return rt.openAPI(r.Context()) }).serve)
	})
}

// object is a part of the OpenAPI document.
type object = map[string]any

// document is made from the views and the types that the routes use, so it cannot drift from them.
type document struct {
	paths   map[string]object
	schemas object
	err     error
}

// operation is one method on one path.
type operation struct {
	summary      string
	forAgents    bool
	query        []string
	body, answer object // schemas
}

func (rt *Router) openAPI(ctx context.Context) (object, error) {
	d := &document{paths: map[string]object{}, schemas: object{}}
	d.schemas["Error"] = object{"type": "object", "properties": object{"error": object{"type": "string"}}}
	views, err := store.Views(ctx, rt.server.Store)
	if err != nil {
		return nil, err
	}
	for _, view := range views {
		columns, err := rt.server.Read().Columns(ctx, view)
		if err != nil {
			return nil, err
		}
		d.addView(view, columns)
	}
	for _, c := range collections {
		d.add("post", "/"+c.path, operation{summary: c.summary, forAgents: true,
			body: oneOrMany(d.schemaOf(c.item)), answer: oneOrMany(ref(c.view))})
	}
	for _, verb := range []string{"approve", "reject", "revert", "edit"} {
		d.add("post", "/changes/{id}/"+verb, operation{summary: strings.ToUpper(verb[:1]) + verb[1:] + " a change",
			body: d.schemaOf(reflect.TypeFor[Decision]()), answer: ref("changes")})
	}
	d.add("post", "/checks", operation{summary: "Add a check",
		body: d.schemaOf(reflect.TypeFor[NewCheck]()), answer: ref("checks")})
	d.add("post", "/checks/test", operation{summary: "Try an expression on what is stored",
		body: d.schemaOf(reflect.TypeFor[Expression]()), answer: object{"type": "object"}})
	d.add("post", "/checks/{id}/mode", operation{summary: "Make a check block, or only watch",
		body: d.schemaOf(reflect.TypeFor[ModeSwitch]()), answer: ref("checks")})
	d.add("get", "/agents/{agent}/context", operation{summary: "Get the text to add to an agent's prompt", forAgents: true,
		query: []string{"conversation", "user", "role", "channel"}, answer: d.schemaOf(reflect.TypeFor[agent.Context]())})
	d.add("post", "/agents/{agent}/permit", operation{summary: "Ask whether a tool call may run", forAgents: true,
		body: d.schemaOf(reflect.TypeFor[block.ToolCall]()), answer: d.schemaOf(reflect.TypeFor[block.Permit]())})
	d.add("post", "/filter", operation{summary: "Filter a reply, and record nothing", forAgents: true,
		body: d.schemaOf(reflect.TypeFor[Reply]()), answer: d.schemaOf(reflect.TypeFor[filter.Result]())})
	d.add("get", "/status", operation{summary: "Get the workspace's status", answer: object{"type": "object"}})
	return object{
		"openapi": "3.1.0",
		"info":    object{"title": "Whet", "version": "1"},
		"paths":   d.paths,
		"components": object{"schemas": d.schemas, "securitySchemes": object{
			"operator": object{"type": "http", "scheme": "bearer"},
			"agent":    object{"type": "apiKey", "in": "header", "name": "X-Whet-Token", "description": "Not needed on loopback."},
		}},
	}, d.err
}

func ref(name string) object { return object{"$ref": "#/components/schemas/" + name} }

func listOf(item object) object { return object{"type": "array", "items": item} }

func oneOrMany(item object) object { return object{"oneOf": []object{item, listOf(item)}} }

func (d *document) addView(view string, columns []string) {
	properties := object{}
	for _, column := range columns {
		properties[column] = object{}
	}
	d.schemas[view] = object{"type": "object", "properties": properties}
	d.add("get", "/"+view, operation{summary: "List " + view, query: append([]string{"limit", "offset"}, columns...), answer: listOf(ref(view))})
	if slices.Contains(columns, "id") {
		d.add("get", "/"+view+"/{id}", operation{summary: "Get one of the " + view, answer: ref(view)})
	}
}

func (d *document) schemaOf(t reflect.Type) object {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Description: "Text, or any JSON."},
	}})
	if err != nil {
		d.err = err
		return nil
	}
	d.schemas[t.Name()] = schema
	return ref(t.Name())
}

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	notWord       = regexp.MustCompile(`\W+`)
)

func (d *document) add(method, path string, op operation) {
	content := func(schema object) object { return object{"application/json": object{"schema": schema}} }
	parameters := []object{}
	for _, m := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"name": m[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range op.query {
		schema := object{"type": "string"}
		if name == "limit" || name == "offset" {
			schema = object{"type": "integer"}
		}
		parameters = append(parameters, object{"name": name, "in": "query", "schema": schema})
	}
	security := []object{{"operator": []string{}}}
	if op.forAgents {
		security = append(security, object{"agent": []string{}}, object{})
	}
	described := object{
		"operationId": method + strings.TrimRight(notWord.ReplaceAllString(path, "_"), "_"),
		"summary":     op.summary,
		"parameters":  parameters,
		"security":    security,
		"responses": object{
			"200":     object{"description": "Done.", "content": content(op.answer)},
			"default": object{"description": "The cause, and what to do.", "content": content(ref("Error"))},
		},
	}
	if op.body != nil {
		described["requestBody"] = object{"content": content(op.body)}
	}
	path = "/api/v1" + path
	if d.paths[path] == nil {
		d.paths[path] = object{}
	}
	d.paths[path][method] = described
}
