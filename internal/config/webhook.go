package config

import (
	"go.yaml.in/yaml/v3"
)

// Webhook says where to announce what needs a person.
type Webhook struct {
	URL URL `yaml:"url"`
	// URLEnv names the variable that holds the URL, which is a secret, while whet.yaml goes into git.
	URLEnv string `yaml:"url_env"`
	// Events are those to announce. None means all.
	Events []WebhookEvent `yaml:"events"`
	// DashboardURL is where links lead, if that is not where the server listens.
	DashboardURL URL `yaml:"dashboard_url"`
}

// UnmarshalYAML insists on one address.
func (w *Webhook) UnmarshalYAML(n *yaml.Node) error {
	type fields Webhook
	if err := decodeFields(n, (*fields)(w)); err != nil {
		return err
	}
	if (w.URL == "") == (w.URLEnv == "") {
		return invalid(n, "a webhook needs either url or url_env, such as {url_env: SLACK_WEBHOOK_URL}")
	}
	return nil
}

// WebhookEvent is something that a webhook is told.
type WebhookEvent string

// The events.
const (
	CriticalPattern  WebhookEvent = "critical_pattern"
	RegressedPattern WebhookEvent = "regressed_pattern"
	WaitingChange    WebhookEvent = "waiting_change"
	AutomaticRevert  WebhookEvent = "automatic_revert"
)

// UnmarshalYAML accepts the events only.
func (e *WebhookEvent) UnmarshalYAML(n *yaml.Node) error {
	return oneOf(n, e, CriticalPattern, RegressedPattern, WaitingChange, AutomaticRevert)
}
