// Package junit writes results in the form that CI servers read.
package junit

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
)

// Suite is one command's results.
type Suite struct {
	Name  string `xml:"name,attr"`
	Cases []Case `xml:"testcase"`
}

// Case has passed unless it has one of the messages.
type Case struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *Message `xml:"failure"`
	Error   *Message `xml:"error"`
	Skipped *Message `xml:"skipped"`
	Out     string   `xml:"system-out"`
}

// Message says why a case has not passed.
type Message struct {
	Text string `xml:"message,attr"`
}

// WriteFile writes the suite with its totals, making the file's folder if need be.
func (s Suite) WriteFile(path string) error {
	counted := struct {
		XMLName  xml.Name `xml:"testsuite"`
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Errors   int      `xml:"errors,attr"`
		Skipped  int      `xml:"skipped,attr"`
		Suite
	}{Tests: len(s.Cases), Suite: s}
	for _, c := range s.Cases {
		switch {
		case c.Failure != nil:
			counted.Failures++
		case c.Error != nil:
			counted.Errors++
		case c.Skipped != nil:
			counted.Skipped++
		}
	}
	data, err := xml.MarshalIndent(counted, "", "  ")
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(xml.Header+string(data)+"\n"), 0o600)
}
