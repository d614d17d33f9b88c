package embed

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

const suggestion = "use a BERT model such as sentence-transformers/all-MiniLM-L6-v2, or serve this one from an endpoint and set base_url"

// Load reads a sentence-transformers model from its folder.
func Load(folder string) (*Model, error) {
	m, err := load(folder)
	if err != nil {
		return nil, fmt.Errorf("load the embedding model in %s: %w", folder, err)
	}
	return m, nil
}

func readJSON(folder, name string) gjson.Result {
	data, _ := os.ReadFile(filepath.Join(folder, name)) // a missing file leaves the defaults
	return gjson.ParseBytes(data)
}

func checkArchitecture(folder string) error {
	config := readJSON(folder, "config.json")
	switch kind := config.Get("model_type").Str; {
	case !config.IsObject():
		return errors.New("config.json is missing or damaged; the folder should be a sentence-transformers model")
	case kind != "bert" || config.Get("hidden_act").Str != "gelu":
		return fmt.Errorf("its architecture %q cannot run in-process; %s", kind, suggestion)
	case strings.Contains(readJSON(folder, "modules.json").Raw, "Dense"):
		return errors.New("its dense output layer cannot run in-process; " + suggestion)
	}
	return nil
}

func load(folder string) (*Model, error) {
	if err := checkArchitecture(folder); err != nil {
		return nil, err
	}
	config, tokens := readJSON(folder, "config.json"), readJSON(folder, "tokenizer.json")
	if kind := tokens.Get("model.type"); !tokens.Get("model.vocab").IsObject() || kind.Exists() && kind.Str != "WordPiece" {
		return nil, errors.New("tokenizer.json is missing or is not WordPiece; " + suggestion)
	}
	size := func(name string) int { return int(config.Get(name).Int()) }
	trainedLength := int(readJSON(folder, "sentence_bert_config.json").Get("max_seq_length").Int())
	m := &Model{
		tokenizer:  tokenizer{vocabulary: map[string]int{}, lowerCase: tokens.Get("normalizer.lowercase").Bool()},
		width:      size("hidden_size"),
		heads:      size("num_attention_heads"),
		maxTokens:  min(size("max_position_embeddings"), cmp.Or(trainedLength, 512)),
		epsilon:    float32(config.Get("layer_norm_eps").Float()),
		firstToken: readJSON(folder, "1_Pooling/config.json").Get("pooling_mode_cls_token").Bool(),
	}
	if m.heads < 1 || m.width < 1 || m.width%m.heads != 0 || m.maxTokens < 2 {
		return nil, errors.New("config.json gives sizes that no BERT model has")
	}
	for piece, id := range tokens.Get("model.vocab").ForEach {
		if n := int(id.Int()); n >= 0 && n < size("vocab_size") {
			m.vocabulary[piece.Str] = n
		}
	}
	w, err := readWeights(filepath.Join(folder, "model.safetensors"))
	if err != nil {
		return nil, err
	}
	wide := size("intermediate_size")
	m.words = w.tensor("embeddings.word_embeddings.weight", size("vocab_size")*m.width)
	m.positions = w.tensor("embeddings.position_embeddings.weight", size("max_position_embeddings")*m.width)
	m.types = w.tensor("embeddings.token_type_embeddings.weight", max(size("type_vocab_size"), 1)*m.width)
	m.norm = w.affine("embeddings.LayerNorm", m.width, 1)
	for i := 0; i < size("num_hidden_layers") && w.err == nil; i++ {
		part := func(name string, out, in int) affine {
			return w.affine(fmt.Sprintf("encoder.layer.%d.%s", i, name), out, in)
		}
		m.layers = append(m.layers, layer{
			query:    part("attention.self.query", m.width, m.width),
			key:      part("attention.self.key", m.width, m.width),
			value:    part("attention.self.value", m.width, m.width),
			mix:      part("attention.output.dense", m.width, m.width),
			mixNorm:  part("attention.output.LayerNorm", m.width, 1),
			up:       part("intermediate.dense", wide, m.width),
			down:     part("output.dense", m.width, wide),
			downNorm: part("output.LayerNorm", m.width, 1),
		})
	}
	return m, w.err
}

// weights is a safetensors file. After an error it returns nothing more.
type weights struct {
	header map[string]gjson.Result
	data   []byte
	err    error
}

func readWeights(path string) (*weights, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) < 8 || binary.LittleEndian.Uint64(data) > uint64(len(data)-8) {
		return nil, errors.New("model.safetensors is damaged, or is a Git LFS pointer; fetch it again")
	}
	end := 8 + binary.LittleEndian.Uint64(data)
	return &weights{header: gjson.ParseBytes(data[8:end]).Map(), data: data[end:]}, nil
}

func (w *weights) tensor(name string, size int) []float32 {
	entry, ok := w.header[name]
	if !ok {
		entry = w.header["bert."+name]
	}
	start, end := entry.Get("data_offsets.0").Int(), entry.Get("data_offsets.1").Int()
	if w.err == nil && (entry.Get("dtype").Str != "F32" || start < 0 || size < 1 || end > int64(len(w.data)) || end-start != 4*int64(size)) {
		w.err = fmt.Errorf("model.safetensors lacks %s as %d 32-bit floats; fetch it again, or %s", name, size, suggestion)
	}
	if w.err != nil {
		return nil
	}
	return floats(w.data[start:end])
}

func (w *weights) affine(name string, out, in int) affine {
	return affine{w.tensor(name+".weight", out*in), w.tensor(name+".bias", out)}
}
