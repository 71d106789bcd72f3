//go:build browser

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const (
	patience                  = time.Minute
	laptopWidth, laptopHeight = 1280, 800
	narrowWidth               = 420
)

// browser is chromium, used with the keyboard alone and by the words on the screen. An error in
// its console fails the test: an exception, a breach of the policy, or a request that was refused.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string

	mu      sync.Mutex
	excused []string
}

func openBrowser(t *testing.T, admin string) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(patience),
		// No name resolves, so the browser reaches nothing but the nodes.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: t, ctx: ctx, url: "http://" + admin + "/"}
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err == nil {
				b.judge(message)
			}
		}
	})
	t.Cleanup(func() { closeTab(); stop(); watching.Wait() })
	b.do(chromedp.EmulateViewport(laptopWidth, laptopHeight), chromedp.Navigate(b.url))
	return b
}

func (b *browser) judge(message chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	excused := message.Source == "network" && slices.ContainsFunc(b.excused, func(words string) bool { return strings.Contains(message.Text, words) })
	if !excused && (message.Type == chromedp.ConsoleError || message.IsException()) {
		b.t.Errorf("the browser's console has %s (%s:%d)", message, message.URL, message.Line+1)
	}
}

// excuse lets requests fail from now on in a way that the story brings about, such as "status of 400".
func (b *browser) excuse(words string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.excused = append(b.excused, words)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// helpers look only at what a user could act on: the dialog if one is open, and nothing hidden.
const helpers = `
	const scope = document.querySelector('dialog[open]') ?? document.body;
	const shown = (selector) => [...scope.querySelectorAll(selector)].filter((e) => e.checkVisibility());
	const words = (e) => e.innerText.replace(/\s+/g, ' ').trim();
	const control = (label) => shown('input, select, textarea').find((e) => (e.ariaLabel ?? words(e.labels[0].querySelector('span') ?? e.labels[0])) === label);`

// evaluate runs the body of a function, which has the helpers and its arguments as a and b.
func evaluate[T any](b *browser, body string, arguments ...string) T {
	b.t.Helper()
	encoded, err := json.Marshal(append([]string{}, arguments...))
	require.NoError(b.t, err)
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf("(([a, b]) => {%s\n%s})(%s)", helpers, body, encoded)))
	require.NoError(b.t, err)
	return result
}

func (b *browser) await(what, condition string, arguments ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !evaluate[bool](b, condition, arguments...); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.save("failure")
			b.t.Fatalf("waited in vain %s %q. The screen has:\n%.3000s", what, arguments, evaluate[string](b, `return scope.innerText`))
		}
	}
}

// see waits for some words. The cells of a row are joined by single spaces.
func (b *browser) see(words string) {
	b.t.Helper()
	b.await("to see", `return words(scope).includes(a)`, words)
}

func (b *browser) seeNo(words string) {
	b.t.Helper()
	b.await("to be rid of", `return !words(scope).includes(a)`, words)
}

// press works a button or a link. If it leads to another page, it waits for that.
func (b *browser) press(name string) {
	b.t.Helper()
	b.await("to press", `const found = shown('button:not(:disabled, [aria-busy=true]), a, summary').find((e) => (e.ariaLabel ?? words(e)) === a);
		found?.focus();
		window.left = found?.hash && found.hash !== location.hash ? document.querySelector('h1') : null;
		return Boolean(found)`, name)
	b.do(chromedp.KeyEvent("\r"))
	b.await("for the page behind", `return !window.left?.isConnected`, name)
}

// confirm presses a dialog's button, and waits until the change has been made.
func (b *browser) confirm(name string) {
	b.t.Helper()
	b.press(name)
	b.await("for the dialog to close after", `return scope === document.body`, name)
}

func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.await("to fill", `control(a)?.focus(); control(a)?.select(); return Boolean(control(a))`, label)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b.t, err)
}

// choose sets what is not typed as text: a list, or a date.
func (b *browser) choose(label, value string) {
	b.t.Helper()
	b.await("to choose", `const found = control(a);
		if (found) found.value = b;
		for (const type of ['input', 'change']) found?.dispatchEvent(new Event(type, { bubbles: true }));
		return found?.value === b`, label, value)
}

func (b *browser) tick(label string) {
	b.t.Helper()
	b.await("to tick", `control(a)?.focus(); return Boolean(control(a))`, label)
	b.do(chromedp.KeyEvent(" "))
}

// look checks that the page has loaded and fits a narrow window, and that all its controls have names.
// If SLUICE_TEST_SCREENSHOTS names a folder, it leaves pictures there.
func (b *browser) look(name string) {
	b.t.Helper()
	b.await("for the loading of", `return document.querySelector('h1') !== null && shown('.loading, [aria-busy=true]').length === 0`, name)
	require.Empty(b.t, evaluate[[]string](b, `return shown('input, select, textarea, button, a')
		.filter((e) => !(e.ariaLabel || e.labels?.length || e.matches('button, a') && words(e))).map((e) => e.outerHTML)`), "controls without a name on %s", name)
	b.save(name)
	b.do(chromedp.EmulateViewport(narrowWidth, laptopHeight))
	require.LessOrEqual(b.t, evaluate[int](b, `return document.documentElement.scrollWidth`), narrowWidth, "%s is wider than the window", name)
	b.save(name + "-narrow")
	b.do(chromedp.EmulateViewport(laptopWidth, laptopHeight))
}

func (b *browser) save(name string) {
	b.t.Helper()
	if folder := os.Getenv("SLUICE_TEST_SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.MkdirAll(folder, 0o750))
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
}
