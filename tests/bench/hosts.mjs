// What a host adds. Each is a home of its own behind a real sshd on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { megabytes, pids, range, waitForAll, wakeUps } from "./processes.mjs";
import { STAND_IN, interleave, mh, report, sh, support, timed } from "./rig.mjs";

async function startHost(name, port) {
  const home = `${process.env.HOME}/${name}`;
  sh(`mkdir ${home}; '${support("host.sh")}' ${name} ${port} ${home}; echo "export PATH=$HOME/stand-in:$PATH" >${home}/ssh/environment`);
  const sshd = spawn(`${home}/ssh/sshd`, ["-D"], { stdio: ["ignore", "ignore", "pipe"] });
  await once(sshd.stderr, "data");
  return { name, home, sshd };
}

export async function hosts() {
  process.env.PATH = `${process.env.HOME}/bin:${process.env.PATH}`;
  const all = [];
  for (const at of [0, 1, 2, 3]) all.push(await startHost(`host${at}`, 2200 + at));
  await latency();
  await crowd(all);
  for (const { sshd } of all) sshd.kill();
}

/** The stand-in's answer has the time at which it was given. */
async function latency() {
  sh(`${STAND_IN} multi-harness spawn here -H pi --wait 'say up'; multi-harness spawn there -H pi --host host0 --wait 'say up'`);
  const answered = (name) => Number(mh("result", name).split(" ")[1]);
  const turn = (name) => async () => {
    const { start } = await timed(`multi-harness send ${name} 'clock 0 x'; sleep 0.1`);
    const send = Number(mh("wait", name).split(" ")[1]) - start;
    const { end } = await timed(`multi-harness send ${name} --wait 'clock 100 x' 2>&1`);
    return { [`send ${name}`]: send, [`result ${name}`]: end - answered(name) };
  };
  const taken = await interleave([turn("here"), turn("there")]);
  report("`send` to a stand-in on a host, ms", taken["send there"], { beside: { here: taken["send here"] } });
  report("Its answer to `wait` returning, ms", taken["result there"], { beside: { here: taken["result here"] } });
  mh("close", "here", "there");
}

async function crowd(all) {
  for (const [at, name] of range(200).entries()) mh("spawn", name, "-H", "pi", "--host", all[at % all.length].name, "hang");
  const reports = waitForAll();
  sh("until pgrep -f 'multi-harness wai[t]'; do sleep 1; done");
  const links = pids("multi-harness connec[t]");
  const servers = all.flatMap(({ home }) => pids("^multi-harness serve-hos[t]", home));
  const ssh = pids("ssh.* -oBatchMod[e]");
  if ([links, servers, ssh].some((found) => found.length !== all.length)) throw new Error("there is not one connection a host");
  const [ofWaiter, ofLinks, ofServers, ofSsh] = await wakeUps(pids("multi-harness wai[t]"), links, servers, ssh);
  const most = (counts) => [Math.max(...counts)];
  const beside = { "a link": most(ofLinks), "a host's server": most(ofServers), ssh: most(ofSsh) };
  report("A waiter's wake-ups in 20 s, with 200 stand-ins on 4 hosts", ofWaiter, { beside, digits: 0 });
  report("Memory of a link, MB", links.map(megabytes));
  report("`stop --all` of those, s", [(await timed("multi-harness stop --all 2>&1")).took / 1000]);
  if ((await reports).filter(({ outcome }) => outcome === "stopped").length !== 200) throw new Error("the waiter missed some");
}
