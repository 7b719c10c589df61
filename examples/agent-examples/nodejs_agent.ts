/** Searches, summarises, asks, and files a ticket. It calls no model, so it needs no key. */

import { pathToFileURL } from 'node:url';

import {
  AgenticAgent,
  type AgentTurnRequest,
  type AgentTurnResponse,
  awaitApproval,
  done,
  requestTools,
  serve,
  toolCall,
  type ToolRequirement,
} from '@agentic-platform/sdk';

interface Page {
  title: string;
  snippet: string;
}

export class WebSearchAgent extends AgenticAgent {
  name = 'agent-nodejs-web-search';
  description = 'Searches the web, and files a ticket about what it finds';
  requiredTools: ToolRequirement[] = [
    { toolId: 'web_search' },
    {
      toolId: 'create_ticket',
      permissions: ['read', 'write', 'execute'],
      conditions: { requireApproval: true },
    },
  ];

  onTurn({ messages, context, toolResults: [result] }: AgentTurnRequest): AgentTurnResponse {
    if (result?.error) return done(`${result.name} did not succeed (${result.error}).`);
    switch (context.phase) {
      case 'searching':
        return propose(String(context.query), (result?.structured as { pages: Page[] }).pages);
      case 'asking': {
        if (context.hitl_response?.action.context.confirmed !== true)
          return done('No ticket, then.');
        const filing = toolCall('create_ticket', { title: context.query, body: context.summary });
        return requestTools('Filing it.', [filing], { statePatch: { phase: 'filing' } });
      }
      case 'filing':
        return done(`Filed ${result?.output ?? ''}.`);
      default: {
        const query = messages.findLast(({ role }) => role === 'user')?.content ?? '';
        const statePatch = { phase: 'searching', query };
        return requestTools('Searching.', [toolCall('web_search', { query })], { statePatch });
      }
    }
  }
}

function propose(query: string, pages: Page[]): AgentTurnResponse {
  if (!pages.length) return done('I found nothing.');
  const summary = pages.map(({ title, snippet }) => `- ${title}: ${snippet}`).join('\n');
  return awaitApproval(`I found:\n${summary}`, {
    statePatch: {
      phase: 'asking',
      summary,
      hitl_type: 'approval',
      hitl_prompt: 'Shall I file a ticket?',
      hitl_tool_name: 'create_ticket',
      hitl_tool_args: { title: query, body: summary },
    },
  });
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? '').href) {
  serve(new WebSearchAgent(), { port: 8304 });
}
