package fleet

import (
	_ "embed" // for the template
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"

	"whet/internal/config"
	"whet/internal/diagnose/detect"
	"whet/internal/trace"
)

//go:embed flink.sql.tmpl
var flinkTemplate string

// job is one detector with one set of thresholds.
type job struct {
	Where  string // which agents it is for
	Limits detect.Thresholds
}

func literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// jobs has one for the defaults, and one for each agent with thresholds of its own, since a window's size cannot vary by row.
func jobs(cfg *config.Config, name string) (all []job) {
	d := detect.Detectors[slices.IndexFunc(detect.Detectors, func(d *detect.Detector) bool { return d.Name == name })]
	apart := []string{"''"}
	for _, agent := range slices.Sorted(maps.Keys(cfg.Agents)) {
		limits, on := d.For(cfg.Agent(agent))
		if on && maps.Equal(limits, d.Thresholds) {
			continue
		}
		if apart = append(apart, literal(agent)); on {
			all = append(all, job{"agent = " + literal(agent), limits})
		}
	}
	return append(all, job{"agent NOT IN (" + strings.Join(apart, ", ") + ")", d.Thresholds})
}

// FlinkSQL writes the jobs for stuck loops and token spikes, with the thresholds in cfg.
func FlinkSQL(w io.Writer, k Kafka, cfg *config.Config) error {
	properties := map[string]string{"bootstrap.servers": strings.Join(k.Brokers, ",")}
	if protocol := map[[2]bool]string{{true, false}: "SSL", {false, true}: "SASL_PLAINTEXT", {true, true}: "SASL_SSL"}[[2]bool{k.TLS || k.CA != "", k.SASL != ""}]; protocol != "" {
		properties["security.protocol"] = protocol
	}
	if k.SASL != "" {
		properties["sasl.mechanism"] = strings.ToUpper(k.SASL)
	}
	if k.CA != "" {
		properties["ssl.truststore.type"], properties["ssl.truststore.location"] = "PEM", k.CA
	}
	t, err := template.New("").Funcs(template.FuncMap{
		"literal": literal,
		"number":  func(f float64) string { return fmt.Sprintf("%e", f) }, // with an exponent, SQL reads it as a double
		"atLeast": func(floor int, f float64) int { return max(floor, int(f)) },
		"dec":     func(n int) int { return n - 1 },
		"upTo": func(n int) (all []int) {
			for i := range n {
				all = append(all, i+1)
			}
			return all
		},
	}).Parse(flinkTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, map[string]any{"Schema": Schema, "Raw": k.name(topicRaw), "Alerts": k.name(topicAlerts), "Group": k.name("flink"), "SASL": k.SASL != "",
		"Properties": properties, "Loops": jobs(cfg, trace.KindStuckLoop), "Spikes": jobs(cfg, trace.KindTokenSpike)})
}
