package fleet

import (
	_ "embed" // for the template
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"whet/internal/config"
	"whet/internal/detect"
	"whet/internal/trace"
)

//go:embed flink.sql.tmpl
var flinkText string

var flinkTemplate = template.Must(template.New("flink").Funcs(template.FuncMap{
	"literal": literal,
	"double":  func(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) }, // without an exponent, SQL reads a decimal
	"dec":     func(n int) int { return n - 1 },
	"upTo": func(n int) (all []int) {
		for i := range n {
			all = append(all, i+1)
		}
		return all
	},
}).Parse(flinkText))

// flinkScript is what the template is filled with.
type flinkScript struct {
	Schema             int
	Raw, Alerts, Group string
	SASL               bool
	Properties         map[string]string
	Loops              []job[detect.Loop]
	Spikes             []job[detect.Spike]
	Summaries          map[string]string
}

// job is one detector with one set of thresholds.
type job[Limits any] struct {
	Where  string // which agents it is for
	Limits Limits
}

func literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// jobs has one for the defaults, and one for each agent with thresholds of its own, since a window's size cannot vary by row.
func jobs[Limits any](cfg *config.Config, name string, read func(detect.Thresholds) Limits) (all []job[Limits]) {
	d := detect.Detectors[slices.IndexFunc(detect.Detectors, func(d *detect.Detector) bool { return d.Name == name })]
	apart := []string{"''"} // SQL has no empty list
	for _, agent := range slices.Sorted(maps.Keys(cfg.Agents)) {
		limits, on := d.For(cfg.Agent(agent))
		if on && maps.Equal(limits, d.Thresholds) {
			continue
		}
		apart = append(apart, literal(agent))
		if on {
			all = append(all, job[Limits]{"agent = " + literal(agent), read(limits)})
		}
	}
	return append(all, job[Limits]{"agent NOT IN (" + strings.Join(apart, ", ") + ")", read(d.Thresholds)})
}

// FlinkSQL writes the jobs for stuck loops and token spikes, with the thresholds in cfg.
func FlinkSQL(w io.Writer, k Kafka, cfg *config.Config) error {
	if err := k.checkPrefix(); err != nil {
		return err
	}
	return flinkTemplate.Execute(w, flinkScript{
		Schema: Schema, Raw: k.name(topicRaw), Alerts: k.name(topicAlerts), Group: k.name("flink"),
		SASL: k.SASL != "", Properties: k.javaProperties(),
		Loops:  jobs(cfg, trace.KindStuckLoop, detect.LoopOf),
		Spikes: jobs(cfg, trace.KindTokenSpike, detect.SpikeOf),
		Summaries: map[string]string{"repeated": detect.SummaryRepeated, "alternating": detect.SummaryAlternating, "rapid": detect.SummaryRapid,
			"no_progress": detect.SummaryNoProgress, "same_message": detect.SummarySameMessage},
	})
}

// javaProperties says how to reach the brokers in the words of Kafka's Java client, less the secrets.
func (k Kafka) javaProperties() map[string]string {
	properties := map[string]string{"bootstrap.servers": strings.Join(k.Brokers, ",")}
	switch {
	case k.SASL != "" && k.usesTLS():
		properties["security.protocol"] = "SASL_SSL"
	case k.SASL != "":
		properties["security.protocol"] = "SASL_PLAINTEXT"
	case k.usesTLS():
		properties["security.protocol"] = "SSL"
	}
	if k.SASL != "" {
		properties["sasl.mechanism"] = strings.ToUpper(k.SASL)
	}
	if k.CA != "" {
		properties["ssl.truststore.type"], properties["ssl.truststore.location"] = "PEM", k.CA
	}
	if k.Cert != "" { // the Java client wants the key and the certificate in one file
		properties["ssl.keystore.type"], properties["ssl.keystore.location"] = "PEM", k.Cert
	}
	return properties
}
