package trace

import "github.com/tidwall/gjson"

// Declarations holds each tool's declaration, by its name.
type Declarations map[string]gjson.Result

// Declare reads a list of tools in any provider's form.
func Declare(list string) Declarations {
	d := Declarations{}
	d.Add(gjson.Parse(list))
	return d
}

// Add reads another list. A name that is known keeps its declaration.
func (d Declarations) Add(list gjson.Result) {
	for _, tool := range list.Array() {
		d.Add(tool.Get("[function,functionDeclarations,function_declarations]|@flatten"))
		if name := tool.Get("name").Str; name != "" && !d[name].Exists() {
			d[name] = tool
		}
	}
}

// Schema returns the JSON schema of a tool's arguments, which does not exist if the tool is unknown.
func (d Declarations) Schema(tool string) gjson.Result {
	return d[tool].Get("[parameters,input_schema,inputSchema,parametersJsonSchema].0")
}
