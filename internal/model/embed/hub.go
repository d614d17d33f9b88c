package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"whet/internal/trace"
	"whet/internal/workspace"
)

var hubName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// locate returns the folder of a model: the one that name is, beside the workspace, or else its place in the cache.
func locate(dir workspace.Dir, name string) (folder string, cached bool, err error) {
	folder = name
	if !filepath.IsAbs(name) {
		folder = filepath.Join(filepath.Dir(string(dir)), name)
	}
	if info, err := os.Stat(folder); err == nil && info.IsDir() && name != "" {
		return folder, false, nil
	}
	if !hubName.MatchString(name) {
		return "", false, fmt.Errorf("embeddings.name %q in whet.yaml is neither a folder nor a name like sentence-transformers/all-MiniLM-L6-v2", name)
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "whet", "models", filepath.FromSlash(name)), true, err
}

// loaded keeps the model last used, since a server embeds at every cycle.
var loaded struct {
	sync.Mutex
	folder string
	model  *Model
}

func open(dir workspace.Dir, name string) (*Model, error) {
	folder, cached, err := locate(dir, name)
	if err != nil {
		return nil, err
	}
	if cached && !complete(folder) {
		return nil, fmt.Errorf("the embedding model %s is not on this machine; `whet embed` downloads it", name)
	}
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.folder != folder || loaded.model == nil {
		loaded.folder = folder
		loaded.model, err = Load(folder)
	}
	return loaded.model, err
}

// The weights come last, so a folder that has them is complete.
var modelFiles = []struct {
	name     string
	optional bool
}{
	{name: "config.json"},
	{name: "modules.json", optional: true},
	{name: "sentence_bert_config.json", optional: true},
	{name: "1_Pooling/config.json", optional: true},
	{name: "tokenizer.json"},
	{name: "model.safetensors"},
}

func complete(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, modelFiles[len(modelFiles)-1].name))
	return err == nil
}

// Download fetches the model from Hugging Face, or from HF_ENDPOINT, unless it is on this machine or behind an endpoint.
func (e *Embedder) Download(ctx context.Context, dir workspace.Dir, progress func(string)) error {
	if e.Remote {
		return nil
	}
	folder, cached, err := locate(dir, e.Name)
	if err != nil || !cached || complete(folder) {
		return err
	}
	base := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/") + "/" + e.Name + "/resolve/main/"
	for _, file := range modelFiles {
		err := fetch(ctx, base+file.name, filepath.Join(folder, filepath.FromSlash(file.name)), progress)
		if err == nil || file.optional && errors.Is(err, errAbsent) {
			err = checkArchitecture(folder) // before the weights, which are large
		}
		if err != nil {
			return fmt.Errorf("download %s of %s: %w", file.name, e.Name, err)
		}
	}
	return nil
}

var errAbsent = errors.New("the hub has no such public file; check embeddings.name in whet.yaml")

func fetch(ctx context.Context, url, path string, progress func(string)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden:
		return errAbsent
	default:
		return fmt.Errorf("the hub answered %s; try again", response.Status)
	}
	data, err := io.ReadAll(io.TeeReader(response.Body, &meter{name: filepath.Base(path), progress: progress}))
	if err != nil {
		return err
	}
	return workspace.WriteFile(path, data)
}

type meter struct {
	name     string
	bytes    int
	progress func(string)
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += len(p)
	m.progress(fmt.Sprintf("downloading %s: %s MB", m.name, trace.Number(m.bytes>>20)))
	return len(p), nil
}
