/**
 * The agents that the repository's tests put on a real platform, each under its own path:
 * agents.ts PORT [PLATFORM_URL]. It serves until its standard input closes.
 */

import {
  AgenticAgent,
  type AgentTurnRequest,
  type AgentTurnResponse,
  awaitApproval,
  buildApprovalSurface,
  buildParameterEditorSurface,
  buildPlanSelectorSurface,
  buildUserInputSurface,
  createServer,
  done,
  requestTools,
  textSurface,
  toolCall,
  TrustedPlatform,
} from '@agentic-platform/sdk';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';

const tokenUsage = { inputTokens: 7, outputTokens: 3 };

class Refunds extends AgenticAgent {
  onTurn({ turnNumber, messages, context, toolResults, tools }: AgentTurnRequest) {
    if (turnNumber === 0) {
      const statePatch = { to: messages.at(-1)?.content };
      return textSurface('How much?', { message: 'One question.', statePatch });
    }
    if (turnNumber === 1) {
      const { to, hitl_response: answer } = context;
      const amount = Number(answer?.action.context.value);
      const calls = [toolCall('pay', { amount, to }), toolCall('lookup', { id: to })];
      const statePatch = { asked: answer?.respondedBy };
      return requestTools('Paying.', calls, { tokenUsage, statePatch });
    }
    const seen = {
      paid: toolResults[0]?.error ?? toolResults[0]?.output,
      order: toolResults[1]?.structured,
      context: Object.keys(context)
        .filter((key) => !key.startsWith('_'))
        .sort(),
      asked: context.asked,
      roles: messages.map(({ role }) => role),
      tools: tools.map(({ name }) => name).sort(),
    };
    return done(JSON.stringify(seen), { tokenUsage });
  }
}

class Phased extends AgenticAgent {
  onTurn({ messages, context, toolResults, stream }: AgentTurnRequest) {
    if (context.phase === 'waiting') {
      const pieces = ['Found ', toolResults[0]?.output ?? '', ` in ${messages.length}`];
      pieces.forEach(stream);
      return done(pieces.join(''));
    }
    const call = toolCall('echo', { text: messages.at(-1)?.content }, 'always-the-same');
    return requestTools('Looking.', [call], { statePatch: { phase: 'waiting' } });
  }
}

/** Makes its call only once a second request is in this process too. */
class Paired extends AgenticAgent {
  #release?: () => void;

  async onTurn({ turnNumber, messages, toolResults: [result] }: AgentTurnRequest) {
    if (turnNumber) return done(result?.error ?? result?.output);
    if (this.#release) this.#release();
    else await new Promise<void>((resolve) => (this.#release = resolve));
    return requestTools([], [toolCall('echo', { text: messages[0]?.content })]);
  }
}

class Builders extends AgenticAgent {
  onTurn({ turnNumber }: AgentTurnRequest) {
    const surface = [
      buildApprovalSurface('0', 'restart', { service: 'cart' }, 0.2, 'It hangs'),
      buildPlanSelectorSurface('1', 'Which?', [{ id: 'a', title: 'Wait', description: 'Free' }]),
      buildParameterEditorSurface('2', 'Check', 'scale', [
        { name: 'to', type: 'number', value: 2 },
      ]),
      buildUserInputSurface('3', 'Anything else?', 'textarea', 'Notes'),
    ][turnNumber];
    return surface ? awaitApproval([], { statePatch: { hitl_surface: surface } }) : done('Thanks.');
  }
}

class Skilled extends AgenticAgent {
  onTurn({ skills }: AgentTurnRequest) {
    return done(JSON.stringify(skills));
  }
}

class Broken extends AgenticAgent {
  onTurn({ stream }: AgentTurnRequest): AgentTurnResponse {
    stream('Half a');
    throw new RangeError('the key is sk-secret');
  }
}

class Guarded extends AgenticAgent {
  onTurn({ userId }: AgentTurnRequest) {
    return done(`Hello, ${userId ?? 'stranger'}.`);
  }
}

const [port, platformUrl] = process.argv.slice(2);
const app = new Hono({ strict: false });
for (const Agent of [Refunds, Phased, Paired, Builders, Skilled, Broken]) {
  app.route(`/${Agent.name}`, createServer(new Agent()));
}
app.all('/Guarded/:tenant/:agentId/*', ({ req }) => {
  const onlyFrom = new TrustedPlatform(platformUrl ?? '', req.param());
  const base = req.path.split('/').slice(0, 4).join('/');
  const guarded = createServer(new Guarded(), { onlyFrom });
  return new Hono({ strict: false }).route(base, guarded).fetch(req.raw);
});
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(port) }, (at) =>
  console.log(at.port),
);
process.stdin.on('end', () => process.exit()).resume();
