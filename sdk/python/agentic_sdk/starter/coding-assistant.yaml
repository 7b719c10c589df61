# Rules for coding assistants: Claude Code, Codex, Cursor and Gemini CLI.
# Keep this file in git, change it, and run `orchestrator apply` on it. It names no path: the hook
# says where the project is with each call, so it serves every project and every user.
# `$default` asks the user who owns the hook's key, or an administrator. To ask other people, put
# the name of an approval policy in its place.

agents:
  - name: coding-assistant
    description: A coding assistant, which asks through its hook before it uses a tool.

policies:
  - name: coding-assistant-cannot-approve-itself
    cedar: |
      @reason("The orchestrator's own commands could approve calls or change these rules. Ask the user to run this.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.containsAny(["shell", "unregistered"]) &&
        context.commands.containsAny(["orchestrator", "agentic"])
      };

      @reason("This could reach the orchestrator's data, the hook's key or the hook's settings. Name the files that you need, with no wildcard or folder that covers those. If you need those, ask the user.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.contains("files") &&
        (context.files.read.contains("protected") || context.files.written.contains("protected"))
      };

  - name: coding-assistant-files
    cedar: |
      @approval("$default") @reason("This may read or change a secret.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.contains("files") &&
        (context.files.read.contains("secret") || context.files.written.contains("secret"))
      };

      @approval("$default") @reason("This may use files outside the project.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.contains("files") &&
        (context.files.read.containsAny(["outside", "unknown"]) ||
         context.files.written.containsAny(["outside", "unknown"]))
      };

      @approval("$default") @reason("This changes a file that makes git, Python or the assistant run programs.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when { resource.tags.contains("files") && context.files.written.contains("tooling") };

      @approval("$default") @reason("This deletes files.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.contains("deletes") ||
        (resource.tags.contains("files") && !context.files.deleted.isEmpty())
      };

  - name: coding-assistant-commands
    cedar: |
      // Add the commands that you trust, such as "pytest" or "npm test". Those run the project's
      // code, which the assistant can edit, so they can do anything that you can.
      @approval("$default") @reason("This command is not on the list of those that only read or edit the project.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when { resource.tags.contains("shell") }
      unless {
        [
          "cd", "pwd", "ls", "tree", "find", "stat", "file", "du", "realpath", "readlink",
          "cat", "head", "tail", "wc", "nl", "cut", "sort", "uniq", "tr", "diff", "cmp", "jq",
          "grep", "egrep", "fgrep", "rg", "sed", "sha256sum", "md5sum", "shasum",
          "mkdir", "touch", "cp", "mv", "tee",
          "echo", "printf", "true", "false", ":", "test", "[", "sleep", "date", "which", "command",
          "basename", "dirname", "whoami", "uname", "set", "export", "exit",
          "sh", "bash", "time", "timeout",
          "git status", "git diff", "git log", "git show", "git blame", "git grep", "git shortlog",
          "git ls-files", "git rev-parse", "git rev-list", "git merge-base", "git describe",
          "git branch", "git remote", "git stash list", "git add", "git commit", "git mv",
          "git checkout -b", "git switch -c"
        ].containsAll(context.commands)
      };

  - name: coding-assistant-other-tools
    cedar: |
      @approval("$default") @reason("This uses the network.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when { resource.tags.contains("network") };

      @approval("$default") @reason("No rule covers this tool. To stop being asked, add it to the configuration with the tag `harmless`, and grant it.")
      forbid (principal == Agent::"coding-assistant", action in Action::"execute", resource)
      when {
        resource.tags.contains("unregistered") ||
        !resource.tags.containsAny(["files", "network", "harmless"])
      };

# The assistants' own tools, under their own names. The schemas list only what the rules read.
# The timeout is how long a result may take, which includes the assistant's own prompt.
tools:
  # Claude Code. Codex also has Bash, and Cursor has Read, Write, Grep, Glob and the web tools.
  - name: Bash
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [shell, files]
    argumentKinds: {command: shell}
    inputSchema:
      type: object
      properties: {command: {type: string}}
      required: [command]
  - name: Read
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {file_path: path, path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}, path: {type: string}}
  - name: Write
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path, path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}, path: {type: string}}
  - name: Edit
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path, path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}, path: {type: string}}
  - name: MultiEdit
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}}
  - name: NotebookEdit
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {notebook_path: path}
    inputSchema:
      type: object
      properties: {notebook_path: {type: string}}
  - name: Glob
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {path: directory, target_directory: directory, pattern: glob, glob_pattern: glob}
    inputSchema:
      type: object
      properties: {path: {type: string}, target_directory: {type: string}, pattern: {type: string}, glob_pattern: {type: string}}
  - name: Grep
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {path: searchPath, file_path: searchPath, glob: glob}
    inputSchema:
      type: object
      properties: {path: {type: string}, file_path: {type: string}, glob: {type: string}}
  - name: WebFetch
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [network]
    inputSchema: {type: object}
  - name: WebSearch
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [network]
    inputSchema: {type: object}
  # Codex
  - name: apply_patch
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {command: patch}
    inputSchema:
      type: object
      properties: {command: {type: string}}
      required: [command]
  - name: view_image
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {path: path}
    inputSchema:
      type: object
      properties: {path: {type: string}}
  # Cursor
  - name: Shell
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [shell, files]
    argumentKinds: {command: shell, cwd: directory, working_directory: directory}
    inputSchema:
      type: object
      properties: {command: {type: string}, cwd: {type: [string, "null"]}, working_directory: {type: [string, "null"]}}
      required: [command]
  - name: StrReplace
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path, path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}, path: {type: string}}
  - name: Delete
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files, deletes]
    argumentKinds: {file_path: path, path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}, path: {type: string}}
  # Gemini CLI
  - name: run_shell_command
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [shell, files]
    argumentKinds: {command: shell, dir_path: directory}
    inputSchema:
      type: object
      properties: {command: {type: string}, dir_path: {type: string}}
      required: [command]
  - name: read_file
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {file_path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}}
  - name: read_many_files
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {include: glob}
    inputSchema:
      type: object
      properties: {include: {type: array, items: {type: string}}}
      required: [include]
  - name: write_file
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}}
  - name: replace
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files]
    argumentKinds: {file_path: path}
    inputSchema:
      type: object
      properties: {file_path: {type: string}}
  - name: list_directory
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {dir_path: directory}
    inputSchema:
      type: object
      properties: {dir_path: {type: string}}
  - name: glob
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {dir_path: directory, pattern: glob}
    inputSchema:
      type: object
      properties: {dir_path: {type: string}, pattern: {type: string}}
  - name: grep_search
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [files]
    argumentKinds: {dir_path: searchPath, include_pattern: glob}
    inputSchema:
      type: object
      # `no_ignore` would also search the files that git ignores, where secrets are kept.
      properties: {dir_path: {type: string}, include_pattern: {type: string}, no_ignore: {const: false}}
  - name: web_fetch
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [network]
    inputSchema: {type: object}
  - name: google_web_search
    runsIn: caller
    timeoutSeconds: 3600
    category: read-only
    tags: [network]
    inputSchema: {type: object}
  # These plan, ask the user, or start a sub-agent, whose own calls go through the hook.
  - {name: Agent, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: Task, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskCreate, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskGet, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskList, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskUpdate, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskOutput, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TaskStop, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: TodoWrite, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: AskUserQuestion, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: EnterPlanMode, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: ExitPlanMode, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: ToolSearch, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: update_plan, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: write_todos, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: ask_user, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: enter_plan_mode, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: exit_plan_mode, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  - {name: update_topic, runsIn: caller, timeoutSeconds: 3600, category: read-only, tags: [harmless], inputSchema: {type: object}}
  # The hook asks under this name for any tool that is not registered, such as an MCP server's.
  - name: other_tool
    runsIn: caller
    timeoutSeconds: 3600
    category: write
    tags: [files, unregistered]
    argumentKinds: {input: code}
    inputSchema:
      type: object
      properties: {input: {type: string}}
      required: [input]

grants:
  - {agentId: coding-assistant, toolId: Bash, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: Read, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: Write, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: Edit, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: MultiEdit, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: NotebookEdit, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: Glob, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: Grep, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: WebFetch, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: WebSearch, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: apply_patch, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: view_image, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: Shell, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: StrReplace, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: Delete, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: run_shell_command, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: read_file, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: read_many_files, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: write_file, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: replace, permissions: [read, execute, write]}
  - {agentId: coding-assistant, toolId: list_directory, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: glob, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: grep_search, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: web_fetch, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: google_web_search, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: Agent, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: Task, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskCreate, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskGet, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskList, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskUpdate, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskOutput, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TaskStop, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: TodoWrite, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: AskUserQuestion, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: EnterPlanMode, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: ExitPlanMode, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: ToolSearch, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: update_plan, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: write_todos, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: ask_user, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: enter_plan_mode, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: exit_plan_mode, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: update_topic, permissions: [read, execute]}
  - {agentId: coding-assistant, toolId: other_tool, permissions: [read, execute, write]}
