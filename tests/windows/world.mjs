// A throwaway home on Windows, with a scripted model. Nothing in it sees the real environment.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

const { MULTI_HARNESS_TEST_BINARY, MULTI_HARNESS_TEST_PACKAGES, SystemRoot, ProgramFiles } = process.env;
const SUPPORT = join(import.meta.dirname, "../support");
/** What npm itself writes a package's launchers with. */
const cmdShim = createRequire(join(dirname(process.execPath), "node_modules/npm/"))("cmd-shim");
/** On the drive of the packages, since a launcher names its program by a relative path, and in no repository. */
const HOMES = resolve(MULTI_HARNESS_TEST_PACKAGES, "../homes");
mkdirSync(HOMES, { recursive: true });
const PACKAGES = {
  pi: "@earendil-works/pi-coding-agent/dist/bundle/cli.js",
  codex: "@openai/codex/bin/codex.js",
  claude: "@anthropic-ai/claude-code/bin/claude.exe",
  opencode: "opencode-ai/bin/opencode.exe",
};

export const BINARY = resolve(MULTI_HARNESS_TEST_BINARY);
export const IS_WINE = "WINEPREFIX" in process.env;
const STAND_IN = join(SUPPORT, "stand-in.mjs");
/** What a shell would expand, split or cut. */
export const AWKWARD = 'é 世 🙂 {"a": "b\\\\"} 100% %PATH% ^ & | <x> $HOME `t \'q\' dir\\';

const dirOf = (program) => process.env.PATH.split(delimiter).find((dir) => existsSync(join(dir, `${program}.exe`))) ?? [];

function homeFiles(url, project) {
  return {
    ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
    ".claude/settings.json": { env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: "dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" } },
    ".codex/config.toml": `model = "scripted"\nmodel_provider = "local"\nanalytics.enabled = false\nprojects.'${project}'.trust_level = "trusted"
      model_providers.local = { name = "local", base_url = "${url}/v1", wire_api = "responses" }`,
    ".pi/agent/models.json": { providers: { local: { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "scripted" }] } } },
    ".pi/agent/settings.json": { defaultProvider: "local", defaultModel: "scripted", defaultTools: ["read", "powershell", "edit", "write"] },
    ".config/opencode/opencode.json": {
      model: "local/scripted",
      autoupdate: false,
      provider: { local: { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey: "dummy" }, models: { scripted: {} } } },
    },
  };
}

export class World {
  home = mkdtempSync(join(HOMES, "é & 100% "));
  project = this.at("project");
  env = {
    SystemRoot,
    ProgramFiles,
    ComSpec: join(SystemRoot, "System32/cmd.exe"),
    PATHEXT: ".COM;.EXE;.BAT;.CMD",
    Path: [this.at("bin"), ...["node", "git", "pwsh"].flatMap(dirOf), join(SystemRoot, "System32")].join(delimiter),
    HOME: this.home,
    USERPROFILE: this.home,
    APPDATA: this.at("AppData/Roaming"),
    LOCALAPPDATA: this.at("AppData/Local"),
    TEMP: this.at("tmp"),
    TMP: this.at("tmp"),
    // Codex asks Windows for the home, and not the environment.
    CODEX_HOME: this.at(".codex"),
    CLAUDE_CONFIG_DIR: this.at(".claude"),
    MULTI_HARNESS_LOG: "debug",
    NODE_OPTIONS: process.env.MULTI_HARNESS_TEST_NODE_OPTIONS ?? "",
    PI_OFFLINE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    POWERSHELL_TELEMETRY_OPTOUT: "1",
  };

  /** It ends with `test`. Its `pi` is the stand-in, unless a real CLI is named. */
  static async start(test, cli) {
    const world = new World();
    const model = spawn(process.execPath, [join(SUPPORT, "model.mjs")], { stdio: ["pipe", "pipe", "ignore"] });
    const [port] = await once(createInterface({ input: model.stdout }), "line");
    test.after(async () => {
      await world.try(BINARY, ["stop", "--all"]);
      model.kill();
      // A program that is still on its way out cannot be deleted. The homes are in the cache, so a leftover does no harm.
      if (test.passed) await rm(world.home, { recursive: true }).catch(() => {});
    });
    const files = { ...homeFiles(`http://127.0.0.1:${port}`, world.project), "tmp/.keep": "", "project/README.md": "hello\n" };
    for (const [path, content] of Object.entries(files)) world.write(path, typeof content === "string" ? content : JSON.stringify(content));
    await cmdShim(cli ? resolve(MULTI_HARNESS_TEST_PACKAGES, PACKAGES[cli]) : STAND_IN, world.at("bin", cli ?? "pi"));
    return world;
  }

  /** The same, with the project in git. */
  static async withRepository(test, cli) {
    const world = await World.start(test, cli);
    for (const args of [["init"], ["add", "."], ["commit", "-m", "start"]]) await world.run("git", args);
    return world;
  }

  at(...parts) {
    return join(this.home, ...parts);
  }

  write(path, content) {
    mkdirSync(dirname(this.at(path)), { recursive: true });
    writeFileSync(this.at(path), content);
  }

  read(path) {
    return readFileSync(this.at(path), "utf8");
  }

  get options() {
    return { cwd: this.project, env: this.env, windowsHide: true };
  }

  /** Resolves when the program's output has ended too. */
  try(program, args) {
    return new Promise((done) => {
      execFile(program, args, this.options, (error, stdout, stderr) => done({ code: error?.code ?? 0, stdout, stderr })).stdin.end();
    });
  }

  async run(program, args, expected = 0) {
    const { code, stdout, stderr } = await this.try(program, args);
    assert.equal(code, expected, `${args.join(" ")}\n${stdout}\n${stderr}`);
    return stdout.replace(/\r?\n$/, "");
  }

  mh(...args) {
    return this.run(BINARY, args);
  }

  async status(worker) {
    return JSON.parse(await this.mh("status", worker, "--json")).workers[0];
  }

  async ended(task, outcome) {
    const report = JSON.parse(await this.run(BINARY, ["wait", task, "--settled", "--json"], outcome === "completed" ? 0 : 3));
    assert.equal(report.outcome, outcome, JSON.stringify(report));
    return report;
  }
}

/** A prompt that has the stand-in run a program, with no shell between. */
export const exec = (...argv) => `exec ${JSON.stringify(argv)}`;
