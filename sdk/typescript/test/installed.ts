/** Installs the packed SDK in a new project, and compiles and runs the manual's examples there. */

import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const sdk = join(import.meta.dirname, '..');
const project = mkdtempSync(join(tmpdir(), 'sdk-user-'));

function run(cwd: string, program: string, ...args: string[]): string {
  return execFileSync(program, args, {
    cwd,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

try {
  const packed = run(sdk, 'npm', 'pack', '--silent', '--pack-destination', project).trim();
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  run(
    project,
    'npm',
    'install',
    '--no-audit',
    '--no-fund',
    `./${packed}`,
    '@types/node@20',
    'zod@4',
  );

  const page = ['typescript.md', 'embedded-typescript.md']
    .map((name) => readFileSync(join(sdk, '../../docs/how-to', name), 'utf8'))
    .join('');
  for (const [, name = '', code = ''] of page.matchAll(/^```ts\n\/\/ (\S+)\n(.*?)^```/gms)) {
    writeFileSync(join(project, name), code);
  }
  const tsc = join(sdk, 'node_modules/.bin/tsc');
  const programs = [
    'refunds.test.ts',
    'register.ts',
    'main.ts',
    'resume.ts',
    'calculator.ts',
    'chat.ts',
  ];
  run(project, tsc, '--strict', '--module', 'nodenext', '--skipLibCheck', ...programs);
  run(project, process.execPath, 'refunds.test.js');
  console.log(`${packed} installs, and the manual's examples run.`);
} finally {
  rmSync(project, { recursive: true });
}
